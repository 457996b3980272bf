"""How often a model copies values that T5's vocabulary cannot spell.

    python -m benchmarks.copy_rate --model=runs/a

Each value is put in turn into every role of three records. The list is model-written.
"""

import argparse

from benchmarks import harness
from d2t_jax import runtime
from d2t_jax.data.records import Fact, Record

VALUES = {
    "accented Latin": [
        *("São Paulo", "Łódź", "Şanlıurfa", "Tromsø", "Plzeň", "Győr", "Đà Nẵng", "Reykjavík"),
        *("Kraków Główny", "Ōsaka", "Liepāja", "Þingvellir", "Ñuñoa", "České Budějovice", "Ş"),
    ],
    "other scripts": [
        *("東京", "서울", "Нижний Новгород", "Θεσσαλονίκη", "القاهرة", "ירושלים", "मुंबई"),
        *("กรุงเทพ", "თბილისი", "Երևան", "አዲስ አበባ", "சென்னை", "さっぽろ", "Київ", "ঢাকা"),
    ],
    "symbols": ["{x}", "a<b", "</s>", "C:\\tmp", "x^2", "~5", "`ls`", "120 m²", "½ mile", "🙂"],
}
_FRAMES = [
    [("Nora Quill", "birthPlace", "Ashford")],
    [("Harbour Tower", "location", "Ashford"), ("Harbour Tower", "architect", "Nora Quill")],
    [
        ("Red Meadow", "author", "Nora Quill"),
        ("Red Meadow", "publisher", "Lantern Press"),
        ("Lantern Press", "city", "Ashford"),
        ("Red Meadow", "numberOfPages", "312"),
    ],
]


def trials(value: str) -> list[Record]:
    return [
        Record(tuple(Fact(*(value if part == role else part for part in fact)) for fact in frame))
        for frame in _FRAMES
        for role in dict.fromkeys(part for fact in frame for part in fact[::2] if part[0].isalpha())
    ]


def _count(flags: argparse.Namespace) -> None:
    runtime.start()
    from d2t_jax.systems.seq2seq.system import Seq2Seq, load_model

    system, figures = Seq2Seq(load_model(flags.model)), {}
    for kind, values in VALUES.items():
        cases = [(value, record) for value in values for record in trials(value)]
        texts = system.generate(record for _, record in cases)
        copied = sum(value in text for (value, _), text in zip(cases, texts, strict=True))
        figures[kind] = f"{copied} of {len(cases)}"
    harness.show(figures)


if __name__ == "__main__":
    parser = harness.parser("copy_rate", __doc__, with_data=False)
    parser.add_argument("--model", required=True)
    harness.run(parser, _count)
