"""Texts on which tokenizers tend to disagree."""

import random
import unicodedata

SAMPLES = [
    "Hello, world! It's a dog's life; they'LL say we've WON'T.",
    "In 2024 we sold 1234567 units at 3.14159, or ½ of x² and ٣٤٥.",
    "def f(x):\n\tif x >= 10:\r\n        return {'a': [1, 2]}  # done\n\n\n",
    "a  b   c    1  2\n \n  \t\n   ",
    "Llamas 🦙🦙 and families 👨‍👩‍👧 wave 🇮🇹!",
    "日本語のテキスト、中文文本。한국어 텍스트",
    "Perché la città è così? Straße, Ελλάδα, Привет, مرحبا, हिन्दी",
    "no\xa0break\u2003em\u3000wide\u2028line",
    "https://example.org/a_b?c=d&e=%20#f",
    "x" * 300,
    "",
]


def random_texts(count):
    """Characters that Unicode 3.2 had already, so that no two libraries' tables differ on them."""
    generator = random.Random(0)
    assigned = [c for c in map(chr, range(0x3400)) if unicodedata.ucd_3_2_0.category(c) not in ("Cn", "Cc")]
    pools = [assigned, "etaoin shrdlu", "0123456789", " \t\r\n", "'.,-_(){}"]
    return [
        "".join(
            "".join(generator.choices(generator.choice(pools), k=generator.randint(1, 5))) for _ in range(12)
        )
        for _ in range(count)
    ]
