"""The English words of arithmetic: hedges, bounds, comparatives, and those of change and result.

Only words whose arithmetic is the same in any field are here. "Improved" is not: it is a rise of
a score, and a fall of a time. What other words claim is for the entailment model to judge.
"""

from typing import NamedTuple

from d2t_jax.language.words import word_set


class Dimension(NamedTuple):
    """What an adjective such as "heavier" compares."""

    more: str
    less: str
    """The comparatives and superlatives of each direction, with spaces between."""
    nouns: str
    measures: str
    """As `Unit.measure` has them."""


DIMENSIONS = (
    Dimension("more most greater greatest", "less least fewer fewest", "", ""),
    Dimension("higher highest maximum", "lower lowest minimum", "", ""),
    Dimension("larger largest bigger biggest", "smaller smallest", "", ""),
    Dimension(
        "long longer longest further farther",
        "shorter shortest",
        "length duration",
        "length duration",
    ),
    Dimension("tall taller tallest", "shorter shortest", "height elevation altitude", "length"),
    Dimension("wide wider widest", "narrower narrowest", "width diameter", "length"),
    Dimension("deep deeper deepest", "shallower shallowest", "depth", "length"),
    Dimension("thick thicker thickest", "thinner thinnest", "thickness", "length"),
    Dimension("heavy heavier heaviest", "lighter lightest", "weight mass", "mass"),
    Dimension("fast faster fastest", "slower slowest", "speed", "speed"),
    Dimension("expensive dearer pricier priciest", "cheaper cheapest", "price cost", "money"),
    Dimension(
        "warmer warmest hotter hottest", "colder coldest cooler", "temperature", "temperature"
    ),
    Dimension("wetter wettest", "drier driest", "rain rainfall precipitation", ""),
    Dimension("old older oldest", "younger youngest newer newest", "age", "duration"),
)

_SLIGHTLY = "just|slightly|a little|a bit|a touch|a shade|barely|marginally"
COMPARATIVES = word_set("more less").union(
    word
    for kind in DIMENSIONS
    for word in f"{kind.more} {kind.less}".split()
    if word.endswith("er")
)
SUPERLATIVES = word_set("most least maximum minimum").union(
    word
    for kind in DIMENSIONS
    for word in f"{kind.more} {kind.less}".split()
    if word.endswith("est")
)
PEAKS = word_set("peak peaks peaked peaking")
MORE = "|".join(word for kind in DIMENSIONS for word in kind.more.split())
LESS = "|".join(word for kind in DIMENSIONS for word in kind.less.split())
_ABOVE = rf"over|above|north of|(?:{MORE}) than|(?:exceed|surpass)\w*|topp(?:ed|ing)|in excess of|>"
_BELOW = rf"under|below|(?:short|shy) of|(?:{LESS}) than|<"
HEDGES = {
    "least": rf"at least|a minimum of|upwards of|(?:no|not|never) (?:{_BELOW})|≥",
    "most": rf"at most|up to|a maximum of|within|(?<=the )top|(?:no|not|never) (?:{_ABOVE})|≤",
    "just below": rf"(?:{_SLIGHTLY}) (?:{_BELOW})|nearly|almost|not quite|approaching",
    "just above": rf"(?:{_SLIGHTLY}) (?:{_ABOVE})",
    "below": rf"(?:well )?(?:{_BELOW})",
    "above": rf"(?:well )?(?:{_ABOVE})",
    "about": r"about|around|approx(?:imately|\.)?|roughly|some|circa|ca?\.|close to|near"
    r"|an estimated|[~≈]",
}
"""Patterns of the words before a number, by the bound that they put on it."""
HEDGES_AFTER = {
    "least": r"\+|-plus| (?:or|and) (?:more|over|above|higher|older|up)\b(?! [a-z\d])| or more\b",
    "most": r" or (?:less|fewer|under|below|lower)\b",
    "about": r" or so\b|-odd\b|-?ish\b",
}
FRACTIONS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "sixth": 6}
FRACTIONS |= {"seventh": 7, "eighth": 8, "ninth": 9, "tenth": 10}
MULTIPLES = {"twice": 2, "doubl": 2, "thrice": 3, "tripl": 3, "quadrupl": 4, "halv": 0.5}

_RISES = word_set(
    """rise rises rose risen rising increase increases increased increasing grow grows grew grown
    growing growth climb climbs climbed climbing jump jumps jumped gain gained raised surged soared
    up upward"""
)
_FALLS = word_set(
    """fall falls fell fallen falling decrease decreases decreased decreasing decline declines
    declined declining drop drops dropped dropping shrink shrank shrunk dip dipped slipped sank
    plunged reduced reduction cut lowered down downward"""
)
CHANGES = dict.fromkeys(_RISES, 1) | dict.fromkeys(_FALLS, -1) | {"unchanged": 0}
RESULTS = (
    dict.fromkeys(word_set("won win wins winning winner victory victorious victors"), 1)
    | dict.fromkeys(word_set("beat beats beating beaten defeated defeats defeating"), 1)
    | dict.fromkeys(word_set("lost lose loses losing loss defeat"), -1)
    | dict.fromkeys(word_set("drew draw drawn tied tie"), 0)
)
"""The sign of the subject's score less the other side's."""
SCORES = word_set("score scores goals points sets runs votes")
"""Of these, the winner has more."""
RANKS = word_set("rank ranking position place seed")
"""Of these, the higher is the smaller number."""
TOTALS = word_set(
    "total totals totalled totaled totalling totaling "
    "combined together altogether overall sum all across"
)
MEANS = word_set("average averages averaged averaging mean")
MARGINS = word_set(
    "margin lead gap difference change deficit apart ahead behind separated discount saving"
)
OF_ARITHMETIC = word_set(
    "times percentage points level rate again slightly compared age aged later "
    "year month quarter day"
).union(SCORES, TOTALS, MEANS, MARGINS)
"""Beside a figure or a comparison that is proved, these add no claim of their own."""
