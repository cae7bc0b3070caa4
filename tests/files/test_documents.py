import io
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import pypdfium2
import pytest
from PIL import Image
from reportlab.lib.pdfencrypt import StandardEncryption
from reportlab.pdfbase.pdfmetrics import stringWidth

from reame import RequestError
from reame.files import limits
from reame.files.documents.extract import extract
from reame.files.documents.layout import Doubt
from reame.files.isolation import Isolation
from reame.files.passages import most_relevant
from tests.support.batches import write_workbook
from tests.support.files import document, docx, encoded, mail, paragraph, pdf, picture, read, saved, scan
from tests.support.parsers import crash, hoard, spin

RECEIPT = picture(["Corner Shop"], ["Desk lamp", "15.00"], ["Total", "18.50"])
RECEIPT_TEXT = ["Corner Shop", "Desk lamp 15.00", "Total 18.50"]


def lines_of(data, name="in"):
    """In this process, which is quicker."""
    parts = [part.why if isinstance(part, Doubt) else part for part in extract(data, name, None)]
    return [line for line in "\n".join(parts).splitlines() if line]


@pytest.fixture
def without_ocr(monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidocr", None)


@pytest.mark.parametrize("turn", [0, 90, 180, 270])
def test_a_tables_cells_are_apart_and_on_their_row_in_whatever_order_they_were_drawn(turn):
    rows = [["Desk lamp with a long arm", "2", "15.00"], ["Cable of three good metres", "3", "450.00"]] * 2

    def draw(canvas):
        canvas.translate(300, 400)
        canvas.rotate(turn)
        for column, x in reversed(list(enumerate([-200, 0, 40]))):
            for number, row in enumerate(rows):
                canvas.drawString(x, -15 * number, row[column])

    expected = ["Desk lamp with a long arm 2 15.00", "Cable of three good metres 3\t450.00"]
    assert lines_of(pdf(draw)) == expected * 2


@pytest.mark.parametrize("is_drawn_by_lines", [False, True])
def test_columns_of_prose_are_read_one_after_the_other(is_drawn_by_lines):
    columns = [[f"line {n} of the {side} column goes on" for n in range(6)] for side in ("left", "right")]
    runs = [
        (50 + 260 * c, 700 - 14 * n, text)
        for c, column in enumerate(columns)
        for n, text in enumerate(column)
    ]
    title = (150, 720, "A title that reaches across both of the columns")
    runs.sort(key=lambda run: -run[1] * is_drawn_by_lines)
    assert lines_of(pdf([title, *runs])) == [title[2], *columns[0], *columns[1]]


@pytest.mark.parametrize("gap", [2, -3])
def test_cells_that_touch_or_overlap_are_still_apart(gap):
    x = 50 + stringWidth("Customer 40", "Helvetica", 12) + gap
    assert lines_of(pdf([(50, 700, "Customer 40"), (x, 700, "15.00")])) == ["Customer 40 15.00"]


def test_a_table_of_sentences_keeps_its_rows():
    rows = [(f"What does part {n} cost?", f"It costs {n} euros a piece.") for n in range(5)]
    runs = [(50 + 260 * c, 700 - 14 * n, text) for n, row in enumerate(rows) for c, text in enumerate(row)]
    assert lines_of(pdf(runs)) == [" ".join(row) for row in rows]


def test_a_forms_values_stand_beside_their_labels():
    def draw(canvas):
        for y, label in ((700, "Name:"), (660, "Urgent"), (620, "Paid"), (580, "Team:")):
            canvas.drawString(50, y, label)
        canvas.acroForm.textfield(name="name", value="Ada Example", x=130, y=692, height=22)
        canvas.acroForm.checkbox(name="urgent", checked=True, x=130, y=655)
        canvas.acroForm.checkbox(name="paid", x=130, y=615)
        canvas.acroForm.choice(name="team", value="b", options=[("Billing", "b")], x=130, y=572, height=22)

    assert lines_of(pdf(draw)) == ["Name: Ada Example", "Urgent [x]", "Paid [ ]", "Team: Billing"]


def test_a_protected_pdf_is_read_if_it_opens_without_a_password():
    page = [(50, 700, "Total")]
    assert lines_of(pdf(page, encrypt=StandardEncryption("", "owner"))) == ["Total"]
    with pytest.raises(RequestError, match="needs a password"):
        lines_of(pdf(page, encrypt="secret"))


@pytest.mark.parametrize("turn", [3, 90, 180, 270])
def test_a_picture_is_read_however_it_lay(turn):
    turned = RECEIPT.rotate(turn, Image.Resampling.BICUBIC, expand=True, fillcolor="white")
    assert lines_of(encoded(turned)) == RECEIPT_TEXT


def test_a_damaged_picture_is_explained():
    with pytest.raises(RequestError, match="picture is damaged"):
        lines_of(b"\x89PNG\r\n\x1a\n")


def test_every_page_of_a_fax_is_read():
    data = encoded(RECEIPT, "TIFF", save_all=True, append_images=[picture(["Thank you"])])
    assert lines_of(data) == [*RECEIPT_TEXT, "Thank you"]


@pytest.mark.usefixtures("in_process")
def test_a_scan_is_read_though_a_line_is_stamped_on_it():
    data = pdf([(50, 700, "Cover")], scan(RECEIPT, "Received 5 March"))
    found = document(data)
    assert found.is_scan
    assert [line for line in found.text.splitlines() if line] == [
        "Cover",
        *RECEIPT_TEXT,
        "Received 5 March",
    ]


@pytest.mark.usefixtures("without_ocr")
@pytest.mark.parametrize(
    "data",
    [
        encoded(RECEIPT),
        pdf(scan(RECEIPT)),
        pdf(scan(RECEIPT, "Received")),
        bytes(mail("Hi", ("a.png", encoded(RECEIPT)))),
    ],
    ids=["picture", "scan", "stamped", "attached"],
)
def test_without_the_extra_a_scan_fails_and_names_it(data):
    with pytest.raises(RequestError, match=r"reame\[ocr\]"):
        lines_of(data)


@pytest.mark.usefixtures("without_ocr")
def test_without_the_extra_a_figure_fails_only_a_document_with_no_other_text():
    def figure(canvas):
        canvas.drawInlineImage(RECEIPT, 50, 300, 500, 400)
        canvas.drawString(50, 280, "Figure 1")

    assert lines_of(pdf([(50, 700, "Report")], figure))[1:] == [
        "Figure 1",
        "The pictures on these pages need the extra reame[ocr]: 2.",
    ]
    with pytest.raises(RequestError, match="Page 1 of the PDF is a picture"):
        lines_of(pdf(figure))


def test_word_gives_what_its_pages_show():
    clause = '<numPr><ilvl val="{}"/><numId val="1"/></numPr>'
    levels = '<lvl ilvl="0"><lvlText val="%1."/></lvl>'
    levels += '<lvl ilvl="1"><numFmt val="lowerLetter"/><lvlText val="%1(%2)"/></lvl>'
    cells = "".join(f"<tc>{paragraph(text)}</tc>" for text in ("Lamp", "", "15.00"))
    data = docx(
        "".join(
            paragraph(text, clause.format(depth))
            for text, depth in [("Scope", 0), ("Terms", 0), ("Price", 1)]
        )
        + "<p><r><t>Pay in </t></r><del><r><t>60</t></r></del>"
        + "<ins><r><t>30</t></r></ins><r><t> days</t></r></p>"
        + f"<p><r><rPr><vanish/></rPr><t>unseen</t></r></p><tbl><tr>{cells}</tr></tbl>",
        numbering=f'<abstractNum abstractNumId="0">{levels}</abstractNum>'
        '<num numId="1"><abstractNumId val="0"/></num>',
        header1=paragraph("Acme"),
        header2=paragraph("Acme"),
        footer1=paragraph("VAT 123"),
    )
    assert lines_of(data) == [
        "Acme",
        "1. Scope",
        "2. Terms",
        "2(a) Price",
        "Pay in 30 days",
        "Lamp\t\t15.00",
        "VAT 123",
    ]


def test_a_web_page_gives_what_a_browser_shows():
    page = """<!DOCTYPE html><meta charset="windows-1250"><style>p {}</style><script>if (a < b) {}</script>
        <h1>Opłata &amp;
          <b>prąd</b></h1><div style="display: none"><div>unseen</div>unseen</div>
        <p>One<br>two<p hidden>unseen<p>Three
        <table><tr><td><table><tr><td><p>Lamp</p><td>15.00<tr><td>Desk<td>7</table></table>
        <ul><li>a<li>b</ul>Name: <input value="Ada"><pre>x\n  y</pre>"""
    expected = [
        "Opłata & prąd",
        "One",
        "two",
        "Three",
        "Lamp\t15.00",
        "Desk\t7",
        "- a",
        "- b",
        "Name: Ada",
        "x",
        "  y",
    ]
    assert lines_of(page.encode("cp1250")) == expected


def test_a_mail_is_decoded_with_its_attachments():
    sheet = write_workbook(Path("a.xlsx"), Sums=[["Lamp", 15]]).read_bytes()
    attachments = (
        ("a.pdf", pdf([(50, 700, "Total 5")])),
        ("a.xlsx", sheet),
        mail("<p>Earlier", subtype="html"),
    )
    message = mail("Grüße", *attachments, subject="Rückgabe für 5 €", charset="iso-8859-1", cte="base64")
    assert lines_of(bytes(message)) == [
        *["From: ann@example.org", "Subject: Rückgabe für 5 €", "Grüße", "Attachment: a.pdf", "Total 5"],
        *["Attachment: a.xlsx", "Sheet: Sums", "Lamp\t15", "Attachment: message.eml"],
        *["From: ann@example.org", "Subject: Claim", "Earlier"],
    ]


def test_a_note_that_starts_like_a_mail_keeps_every_line():
    note = "Received: 5 March\nFrom: Ann\nAmount: 15.00\n\nThe lamp is broken.\n"
    assert document(note.encode(), "note.txt").text == note


def test_a_mail_is_read_in_its_fuller_version():
    message = mail("See the HTML.")
    message.add_alternative("<p>The lamp came broken, and late too.</p>", subtype="html")
    assert lines_of(bytes(message))[2:] == ["The lamp came broken, and late too."]


@pytest.mark.usefixtures("in_process")
def test_an_attachment_that_cannot_be_read_leaves_its_mail_in_doubt():
    found = document(bytes(mail("See it", ("a.exe", b"\x7fELF\0\0\0\1"))))
    assert ("See it" in found.text, found.doubt) == (
        True,
        "The attachment 'a.exe' was not read. It is not text, or it has too many control characters.",
    )


def test_a_folder_gives_a_row_for_each_file_and_names_what_it_skips():
    Path("in/more").mkdir(parents=True)
    files = {"a.txt": "Café\r\nbill".encode("cp1252"), "b": pdf([(50, 700, "5 €")], [(50, 700, "Thanks")])}
    files |= {"c.pdf": b"%PDF-1.4 cut", "d.docx": docx(paragraph("Hi")), "e.rtf": "{\\rtf1 a}", ".f": "no"}
    for name, content in files.items():
        saved(content, f"in/more/{name}")
    found = read("in", ["text"])
    assert found.values == [[f"more/{name}"] for name in list(files)[:-1]]
    assert [row.content.get("text") for row in found.rows] == [
        "Café\nbill",
        "5 €\n\nThanks",
        None,
        "Hi",
        None,
    ]
    assert ("damaged" in found.errors[2], "RTF" in found.errors[4]) == (True, True)
    assert "Skipped what is hidden or a linked folder: 'more/.f'." in found.notes


def nested_mail():
    message = mail("Innermost")
    for _ in range(limits.ATTACHMENT_DEPTH + 1):
        message = mail("Forwarded", message)
    return bytes(message)


def test_html_that_is_embedded_in_a_word_file_leaves_a_doubt():
    *_, doubt = extract(docx(paragraph("Dear Sir") + "<altChunk/>"), "in.docx", None)
    assert "embedded in it was not read" in doubt.why


def test_a_file_that_is_attached_to_a_pdf_leaves_a_doubt():
    with pypdfium2.PdfDocument(pdf([])) as invoice:
        invoice.new_attachment("items.xml").set_data(b"<items/>")
        invoice.save(data := io.BytesIO())
    *_, doubt = extract(data.getvalue(), "in.pdf", None)
    assert "attached to the PDF were not read" in doubt.why


def word_that_unpacks_too_far():
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("word/document.xml", "")
        archive.filelist[0].file_size = limits.UNPACKED_DOCUMENT_BYTES + 1
    return data.getvalue()


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: pdf(*[[]] * (limits.PAGES + 1)), "more pages than the limit"),
        (lambda: encoded(Image.new("1", (12_000, 12_000)), compress_level=1), "12,000 by 12,000 pixels"),
        (word_that_unpacks_too_far, "unpacked size is over the limit"),
        (nested_mail, "nested deeper than the limit"),
    ],
)
def test_a_file_beyond_a_limit_is_refused(make, words):
    with pytest.raises(RequestError, match=words):
        lines_of(make())


@pytest.mark.parametrize(
    ("parse", "words"), [(hoard, "memory"), (spin, "takes more than"), (crash, "crashed")]
)
def test_a_parser_that_runs_wild_fails_its_file_alone(monkeypatch, parse, words):
    monkeypatch.setattr(limits, "MEMORY_BYTES", 300 * limits.MIB)
    with closing(Isolation()) as isolation:
        with monkeypatch.context() as patch, pytest.raises(RequestError, match=words):
            # Not for the next file, whose time includes the start of a new process.
            patch.setattr(limits, "STEP_SECONDS", 1 if parse is spin else 100)
            list(isolation.run(parse))
        assert list(isolation.run(range, 2)) == [0, 1]


def test_a_module_among_the_documents_is_never_imported():
    saved("raise SystemExit", "zipfile.py")
    assert document(docx(paragraph("Hi"))).text == "Hi"


def test_the_passages_that_bear_on_the_question_are_kept_in_their_order():
    filler = [f"Clause {n} says that the parties shall be kind.\n" for n in range(2000)]
    text = "".join(
        ["Lease of the mill\n", *filler[:1200], "The deposit is 900 EUR.\n", *filler[1200:], "Signed"]
    )
    excerpt = most_relevant(text, "What is the depositAmount?", 1000)
    assert len(excerpt) <= 1000
    assert (
        excerpt.index("Lease of the mill")
        < excerpt.index("The deposit is 900 EUR.")
        < excerpt.index("Signed")
    )
