"""The small words that hold a sentence together, by language, and the endings of its verbs.

Each class is closed: a grammar lists all of it, and no table can add to it. Words keep their
accents. What differs by gender is given as "masculine / feminine / neuter".
"""

import dataclasses
import functools
from collections.abc import Mapping

from d2t_jax.language.words import word_set

GENDERS = "mfn"


@dataclasses.dataclass(frozen=True)
class ClosedClasses:
    determiners: frozenset[str] = frozenset()
    owners: frozenset[str] = frozenset()
    prepositions: frozenset[str] = frozenset()
    contractions: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """The preposition in each word that also holds an article: "in" for "im"."""
    genitives: frozenset[str] = frozenset()
    """The prepositions that tie a noun to the next, as in "a price of" and "euros per night"."""
    coordinators: tuple[str, ...] = ()
    """The first is "and"."""
    relatives: frozenset[str] = frozenset()
    pronouns: tuple[str, ...] = ()
    """That of the subject, for each gender. A language that can do without has none."""
    persons: frozenset[str] = frozenset()
    """The other pronouns, such as "you", "there" and the reflexives."""
    reflexives: frozenset[str] = frozenset()
    auxiliaries: frozenset[str] = frozenset()
    copulas: frozenset[str] = frozenset()
    connectives: frozenset[str] = frozenset()
    """These refer to another sentence, or are asides."""
    approximators: frozenset[str] = frozenset()
    limiters: frozenset[str] = frozenset()
    """Before a number, these make it a bound, or call it small or large."""
    agreeing: tuple[frozenset[str], ...] = ()
    """For each gender, the words that show it in the next noun."""
    possessives: tuple[frozenset[str], ...] = ()
    """For each gender, the words that show it in the subject."""
    finite_endings: tuple[str, ...] = ()
    plural_endings: tuple[str, ...] = ()
    """Those of a finite verb."""
    participle_endings: tuple[str, ...] = ()
    is_romance: bool = False
    """Adjectives follow their noun, and participles agree with it."""

    @functools.cached_property
    def articles(self) -> frozenset[str]:
        """The determiners that name no owner."""
        return self.determiners - self.owners

    @functools.cached_property
    def words(self) -> frozenset[str]:
        lists = (self.determiners, self.prepositions, self.coordinators, self.relatives)
        return frozenset().union(*lists, self.pronouns, self.persons, self.auxiliaries)

    def genders_of(self, determiner: str) -> frozenset[str]:
        return frozenset(
            x for x, own in zip(GENDERS, self.agreeing, strict=False) if determiner in own
        )


_LISTED = {
    "en": {
        "copulas": "is was",
        "owners": "its his her their our your each every both",
        "determiners": "a an the this these each every its his her their our your both",
        "prepositions": """across after against along among around as at before behind between by
            during for from in including inside into near of off on onto out outside over per plus
            since through to under until up upon via with within without""",
        "genitives": "of per",
        "coordinators": "and but or nor yet while whereas so though although",
        "relatives": "which who whose where that when",
        "pronouns": "he she it",
        "persons": "you we they there him them us yours",
        "auxiliaries": """is are was were has have had can will be been does do did isn't aren't
            doesn't hasn't wasn't cannot""",
        "connectives": "also too however additionally moreover furthermore meanwhile still then",
        "approximators": "about around roughly approximately approx some",
        "limiters": "just only over under nearly almost more less fewer than barely",
        "possessives": "his him / her / its",
        "plural_endings": "are were have",
    },
    "de": {
        "contractions": "am=an beim=bei im=in vom=von zum=zu zur=zu",
        "reflexives": "sich",
        "copulas": "ist war",
        "owners": "sein seine seinen seinem seiner ihr ihre ihren ihrem ihrer",
        "determiners": """der die das den dem des ein eine einen einem einer eines dieser diese
            dieses diesen diesem sein seine seinen seinem seiner ihr ihre ihren ihrem ihrer unser
            unsere""",
        "prepositions": """ab als am an ans auf aus bei beim bis durch für gegen hinter im in ins
            inklusive je mit nach nahe neben ohne pro samt seit über um unter vom von vor zu zum zur
            zwischen""",
        "genitives": "von pro je",
        "coordinators": "und sowie aber oder doch denn",
        "relatives": "wo welche welcher welches dass",
        "pronouns": "er sie es",
        "persons": "man wir sich uns ihnen",
        "auxiliaries": "ist sind war waren hat haben hatte wird werden wurde wurden kann können",
        "connectives": """auch außerdem zudem ebenfalls dazu dafür dabei damit darin davon dennoch
            trotzdem allerdings jedoch leider noch schon bereits hier dort""",
        "approximators": "etwa rund circa ca ungefähr",
        "limiters": "nur knapp gut fast über unter mehr weniger als lediglich",
        "agreeing": """der den dem ein einen einem dieser diesen diesem unser am beim im vom zum /
            die eine einer diese unsere zur / das dem ein einem dieses diesem unser am ans beim im
            ins vom zum""",
        "possessives": "sein seine seinen seinem seiner / ihr ihre ihren ihrem ihrer",
        "finite_endings": "t en te",
        "plural_endings": "en sind",
    },
    "nl": {
        "reflexives": "zich",
        "copulas": "is was",
        "owners": "haar",
        "determiners": "de het een deze dit haar onze ons",
        "prepositions": """aan achter als bij door in inclusief met naar naast nabij om onder op
            over per sinds te tegen tot tussen uit van vanaf voor zonder""",
        "genitives": "van per",
        "coordinators": "en maar of want",
        "relatives": "die dat waar waarvan",
        "pronouns": "hij ze het",
        "persons": "je u we wij er zich men zij",
        "auxiliaries": "is zijn was waren heeft hebben had wordt worden werd kan kun kunt",
        "connectives": "ook bovendien daarnaast verder echter toch helaas nog al hier daar wel",
        "approximators": "ongeveer circa ca zo'n",
        "limiters": "slechts ruim bijna net meer minder dan krap",
        "agreeing": "de deze onze / de deze onze / het dit ons",
        "possessives": "/ haar",
        "finite_endings": "t en de te",
        "plural_endings": "en zijn",
    },
    "sv": {
        "reflexives": "sig",
        "copulas": "är var",
        "owners": "sin sitt sina hans hennes dess",
        "determiners": "en ett den det de denna detta sin sitt sina hans hennes dess vår vårt",
        "prepositions": """av efter från för hos i inklusive med mellan mot nära om per på sedan
            till under utan ur vid över""",
        "genitives": "av per om",
        "coordinators": "och samt men eller",
        "relatives": "som där vilket",
        "pronouns": "han hon det",
        "persons": "du vi man sig",
        "auxiliaries": "är var har hade blir blev kan finns",
        "connectives": "också även dessutom dock tyvärr redan här",
        "approximators": "cirka ca ungefär omkring runt",
        "limiters": "bara endast drygt knappt nästan över under mer mindre än",
        "agreeing": "en den denna vår / en den denna vår / ett det detta vårt",
        "possessives": "hans / hennes",
        "finite_endings": "r de te s",
    },
    "fr": {
        "contractions": "au=à aux=à d'=de des=de du=de",
        "reflexives": "se s'",
        "copulas": "est était",
        "owners": "son sa ses votre",
        "determiners": "le la les l' un une ce cet cette ces son sa ses notre nos votre",
        "prepositions": """à après au aux avant avec chez comme contre d' dans de depuis des dès
            devant du en entre jusqu' par pour près sans sous sur vers""",
        "genitives": "de d' du des par",
        "coordinators": "et mais ou ni",
        "relatives": "qui que qu' dont où",
        "pronouns": "il elle",
        "persons": "vous nous on se s' y c' ils elles",
        "auxiliaries": "est sont était a ont avait été peut sera",
        "connectives": "aussi également toutefois cependant déjà encore ici enfin",
        "approximators": "environ quelque",
        "limiters": "seulement presque plus moins",
        "agreeing": "le un ce cet du au / la une cette sa",
        "finite_endings": "e t d ez",
        "plural_endings": "ent ont",
        "participle_endings": "é ée és ées",
    },
    "es": {
        "contractions": "al=a del=de",
        "reflexives": "se",
        "copulas": "es era está",
        "owners": "su sus",
        "determiners": "el la los las un una este esta estos estas su sus nuestro nuestra",
        "prepositions": """a al ante como con contra de del desde en entre hasta para por sin sobre
            tras""",
        "genitives": "de del por al",
        "coordinators": "y e pero o u ni aunque",
        "relatives": "que donde cuyo cuya",
        "persons": "se te le él ella",
        "auxiliaries": "es son era fue está están ha han hay tiene tienen puede",
        "connectives": "también además ya aún todavía aquí",
        "approximators": "unos unas aproximadamente",
        "limiters": "solo sólo casi apenas más menos",
        "agreeing": "el un este del al nuestro / la una esta nuestra",
        "finite_endings": "a e ó an en on",
        "plural_endings": "n",
        "participle_endings": "ado ada ados adas ido ida idos idas",
    },
}
_IN_ORDER = ("coordinators", "pronouns", "finite_endings", "plural_endings", "participle_endings")
_BY_GENDER = ("agreeing", "possessives")


@functools.cache
def closed_classes(code: str) -> ClosedClasses:
    """They are all empty for a language that is not listed."""
    fields: dict = {"is_romance": code in ("fr", "es")}
    for name, listed in _LISTED.get(code, {}).items():
        if name in _BY_GENDER:
            fields[name] = tuple(map(word_set, listed.split("/")))
        elif name == "contractions":
            fields[name] = dict(pair.split("=") for pair in listed.split())
        else:
            fields[name] = tuple(listed.split()) if name in _IN_ORDER else word_set(listed)
    return ClosedClasses(**fields)
