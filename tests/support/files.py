"""Files as people save them, and what reading them gives."""

import io
import zipfile
from contextlib import closing
from email.message import EmailMessage
from pathlib import Path
from types import SimpleNamespace

from PIL import Image, ImageDraw, ImageFont
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from reame.files.documents import DocumentReader
from reame.files.inputs import Input


def saved(content, name="in.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(name)


def read(path, wanted=(), **options):
    notes = []
    rows = list(Input(Path(path), wanted, note=notes.append, **options).rows())
    return SimpleNamespace(
        rows=rows,
        fields=[row.fields for row in rows],
        values=[list(row.fields.values()) for row in rows],
        errors=[row.error for row in rows],
        notes="\n".join(notes),
    )


def document(data, name="in"):
    with closing(DocumentReader(note=lambda _: None)) as reader:
        return reader.parse(data, name)


def pdf(*pages, **options):
    """A page is a function that draws on the canvas, or a list of (x, y, text) in the order of drawing."""
    canvas = Canvas(data := io.BytesIO(), **options)
    for page in pages:
        if callable(page):
            page(canvas)
        else:
            for x, y, text in page:
                canvas.drawString(x, y, text)
        canvas.showPage()
    canvas.save()
    return data.getvalue()


def picture(*lines, size=(420, 160)):
    """A line is a list of cells."""
    image = Image.new("L", size, "white")
    for row, cells in enumerate(lines):
        for column, text in enumerate(cells):
            place = 20 + 260 * column, 20 + 45 * row
            ImageDraw.Draw(image).text(place, text, font=ImageFont.load_default(26))
    return image


def encoded(image, format="PNG", **options):
    image.save(data := io.BytesIO(), format, **options)
    return data.getvalue()


def scan(image, stamp=""):
    def draw(canvas):
        canvas.setPageSize((image.width / 4, image.height / 4 + 10))
        canvas.drawImage(ImageReader(image), 0, 10, image.width / 4, image.height / 4)
        canvas.setFontSize(5)
        canvas.drawString(5, 3, stamp)

    return draw


def zipped(parts):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return data.getvalue()


def docx(body, **parts):
    """`body` and the further parts are XML with no prefixes."""
    space = 'xmlns="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    parts["document"] = f"<body>{body}</body>"
    return zipped({f"word/{name}.xml": f"<root {space}>{xml}</root>" for name, xml in parts.items()})


def paragraph(text, properties=""):
    return f"<p><pPr>{properties}</pPr><r><t>{text}</t></r></p>"


def mail(body, *attachments, subject="Claim", **options):
    """An attachment is a name and its bytes, or a message."""
    message = EmailMessage()
    message["From"], message["Subject"] = "ann@example.org", subject
    message.set_content(body, **options)
    for each in attachments:
        if isinstance(each, EmailMessage):
            message.add_attachment(each)
        else:
            message.add_attachment(each[1], "application", "octet-stream", filename=each[0])
    return message
