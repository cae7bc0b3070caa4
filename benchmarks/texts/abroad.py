"""Extractions that share neither language, subject nor form with the tickets, to catch tuning to those."""

import random
from typing import NamedTuple

from benchmarks.texts.phrases import choices, fill, person

ITALIAN_RULES = """\
Lavori alla reception di un albergo. Per ogni prenotazione scrivi una scheda in YAML con queste chiavi, \
nell'ordine: ospite, provenienza, camera, arrivo, notti, persone, acconto, codice. Usa soltanto ciò che dice \
il messaggio e non aggiungere commenti."""

GERMAN_RULES = """\
Du erfasst die Berichte einer Autowerkstatt. Gib zu jedem Bericht genau ein XML-Element namens auftrag aus, \
mit Kunde, Kennzeichen, Kilometerstand, Bauteil und Betrag. Schreibe sonst nichts."""

_TOWNS = choices("Ancona, Bari, Brescia, Cagliari, Catania, Ferrara, Lecce, Lucca, Padova, Perugia, Trieste")
_MONTHS = choices("gennaio, febbraio, marzo, aprile, maggio, giugno, luglio, settembre, ottobre, novembre")
_BOOKINGS = (
    "[Buongiorno|Salve], sono {ospite} e scrivo da {provenienza}. Vorrei una {camera} per {persone} persone "
    "dal {arrivo}, per {notti} notti. Ho già versato {acconto} euro (codice {codice}).",
    "Con il codice {codice} [confermo|vi ricordo] la mia {camera}: {notti} notti dal {arrivo}, siamo in "
    "{persone}. L'acconto è di {acconto} euro. [Cordiali saluti|Grazie], {ospite}, {provenienza}",
    "Arriviamo da {provenienza} il {arrivo}, in {persone}, e restiamo {notti} notti in una {camera}. "
    "Acconto di {acconto} euro pagato da {ospite}, [riferimento|pratica] {codice}.",
)
_PARTS = choices("Kupplung, Lichtmaschine, Wasserpumpe, Batterie, Bremsscheibe, Zündspule, Heckklappe")
_REPORTS = (
    "{kunde} brachte [heute|gestern] den Wagen {kennzeichen} mit {kilometer} km. Die {bauteil} war "
    "[defekt|verschlissen] und wurde ersetzt. Die Rechnung beträgt {betrag} Euro.",
    "Für {betrag} Euro haben wir die {bauteil} [getauscht|erneuert]. Fahrzeug {kennzeichen}, Stand "
    "{kilometer} km, wird von {kunde} [am Abend|morgen früh] abgeholt.",
    "Bei Kilometerstand {kilometer} fiel am Fahrzeug {kennzeichen} die {bauteil} aus. {kunde} hat der "
    "Reparatur für {betrag} Euro [zugestimmt|telefonisch zugestimmt].",
)


class Example(NamedTuple):
    text: str
    answer: str


def booking(rng: random.Random) -> Example:
    """A message to a hotel, in Italian, and its YAML."""
    record = {
        "ospite": person(rng),
        "provenienza": rng.choice(_TOWNS),
        "camera": fill(rng, "[matrimoniale|doppia|suite|tripla] [con balcone|vista mare|al piano terra]"),
        "arrivo": f"{rng.randint(2, 28)} {rng.choice(_MONTHS)}",
        "notti": rng.randint(2, 14),
        "persone": rng.randint(2, 5),
        "acconto": rng.randrange(50, 900, 10),
        "codice": fill(rng, "[PR|HB|WEB]-<1000-9999>"),
    }
    answer = "\n".join(f"{key}: {value}" for key, value in record.items())
    return Example(fill(rng, rng.choice(_BOOKINGS), **record), answer)


def repair(rng: random.Random) -> Example:
    """A garage's report, in German, and its XML."""
    record = {
        "kunde": person(rng),
        "kennzeichen": fill(rng, "[B|HH|M|K|DD|S]-[AK|LM|TR|ZX|PE] <10-9999>"),
        "kilometer": rng.randrange(20_000, 250_000),
        "bauteil": rng.choice(_PARTS),
        "betrag": fill(rng, "<80-1900>,<10-99>"),
    }
    fields = "".join(f"<{key}>{value}</{key}>" for key, value in record.items())
    return Example(fill(rng, rng.choice(_REPORTS), **record), f"<auftrag>{fields}</auftrag>")
