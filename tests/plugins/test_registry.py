"""Names, the source that identifies a plugin, and what a user is told when one goes wrong."""

import subprocess
import sys
from pathlib import Path

import pytest

import d2t_jax
from d2t_jax import plugins
from d2t_jax.config import Config
from d2t_jax.data.records import Fact, Record
from d2t_jax.errors import PluginError, UserError
from d2t_jax.inputs.examples import TextCodec, linearized_digest, source_text
from d2t_jax.inputs.settings import LINEARIZATIONS, TextSettings
from d2t_jax.systems import stored_plugins
from d2t_jax.systems.seq2seq.exported_plugin import write_linearization
from tests import tiny

RECORD = Record((Fact("Ada_King", "likes", "tea"), Fact("Bo", "hates", "jazz")))
MINE = TextSettings(linearization="mine")
FILE = """
import functools
import re

import d2t_jax

SECRET = "hunter2"
MARKS = {"subject": "<H>", "others": {"<R>", "<T>", "<U>"}}
GAP = re.compile("_+")
SEEN = {}


def spelled(value, gap=" "):
    return SEEN.setdefault(value, GAP.sub(gap, value))


def joined_by(link):
    def mine(facts):
        return link.join(f"{MARKS['subject']} {spelled(fact.subject)}" for fact in facts)

    return mine


@d2t_jax.register("metric", "other")
def other(texts, records):
    return 1


d2t_jax.register("linearization", "mine")(joined_by(" and "))
"""


def loaded(source, name="mine.py"):
    Path(name).write_text(source)
    plugins.load(name)
    return LINEARIZATIONS.plugin("mine")


def with_body(body, head=""):
    decorator = "@d2t_jax.register('linearization', 'mine')"
    return f"import d2t_jax\n{head}\n{decorator}\ndef mine(facts):\n {body}\n"


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ('"<H>"', '"<S>"', True),
        ('"_+"', '"_"', True),
        ('gap=" "', 'gap="-"', True),
        ("GAP.sub(gap, value)", "GAP.sub(gap, value).lower()", True),
        ('" and "', '" or "', True),
        ("fact.subject", "fact.object", True),
        ("hunter2", "hunter3", False),
        ("return 1", "return 2", False),
        ("import re\n", "import re\n\n# A note.\n", False),
    ],
)
def test_a_plugin_changes_with_what_it_uses_and_with_nothing_else(old, new, counts):
    before = loaded(FILE).digest
    assert source_text(RECORD, MINE) == "<H> Ada King and <H> Bo"
    assert LINEARIZATIONS.plugin("mine").digest == before
    assert (loaded(FILE.replace(old, new)).digest != before) == counts


def test_the_digest_is_the_same_in_another_process_and_folder():
    program = "import mine; from d2t_jax.inputs.settings import LINEARIZATIONS as all\n"
    program += "print(all.plugin('mine').digest)"
    digest = loaded(FILE).digest
    Path("elsewhere").mkdir()
    Path("mine.py").rename("elsewhere/mine.py")
    found = subprocess.check_output([sys.executable, "-c", program], cwd="elsewhere", text=True)
    assert found.strip() == digest


@pytest.mark.parametrize(
    "source",
    [
        with_body("return helpers.say(facts)", "import helpers"),
        with_body("return say(facts)", "from helpers import say"),
        with_body("return Sayer().say(facts)", "from helpers import Sayer"),
        with_body("return SAYER.say(facts)", "from helpers import Sayer\nSAYER = Sayer()"),
        with_body("import helpers\n return helpers.say(facts)"),
        with_body("from helpers import say\n return say(facts)"),
        with_body("from kit import words\n return words.say(facts)"),
        with_body("return kit.words.say(facts)", "import kit.words"),
        with_body("return ask(helpers)", "import helpers\ndef ask(them):\n return them.say(())"),
        with_body("return ALL[0].say(facts)", "import helpers\nALL = [helpers]"),
    ],
)
def test_a_module_beside_the_plugin_counts_too(source, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    digests = set()
    Path("kit").mkdir()
    Path("kit/words.py").write_text("from helpers import say")
    for word in ("one", "three"):
        Path("helpers.py").write_text(
            f"import functools\nWORD = {word!r}\n@functools.cache\ndef say(facts):\n return WORD\n"
            "class Sayer:\n @staticmethod\n def say(facts):\n  return WORD\n"
        )
        digests.add(loaded(source).digest)
        assert source_text(RECORD, MINE) == word
        for name in ("helpers", "kit", "kit.words"):
            sys.modules.pop(name, None)
    assert len(digests) == 2


@pytest.mark.parametrize(
    ("head", "body"),
    [
        ("import enum\nclass Mark(enum.Enum):\n HEAD = 'one'", "return Mark.HEAD.value"),
        (
            "import dataclasses\n@dataclasses.dataclass\nclass Marks:\n head: str = 'one'",
            "return Marks().head",
        ),
        ("import string\nFORM = string.Template('one')", "return FORM.substitute()"),
        ("join = 'one'.join", "return join(['', ''])"),
        ("WORD = 'one'\ndef say(word=WORD):\n return word", "return say()"),
        ("import functools\nsay = functools.partial(str, 'one')", "return say()"),
    ],
)
def test_a_constant_counts_wherever_it_is_kept_and_is_not_stored(head, body):
    records = []
    for word in ("one", "other"):
        plugin = loaded(with_body(body, head.replace("'one'", repr(word))))
        records.append(stored_plugins.files([plugin])[stored_plugins.FILE])
        assert source_text(RECORD, MINE) == word
    assert records[0] != records[1]
    assert "other" not in records[1]


@pytest.mark.parametrize(
    ("head", "value"),
    [
        ("import argparse\nX = argparse.Namespace(rate=RATE)", "X.rate"),
        ("from types import SimpleNamespace as N\nX = N(loss=N(rate=RATE))", "X.loss.rate"),
        (
            "from absl import flags\nX = flags.FlagValues()\n"
            "flags.DEFINE_integer('rate', RATE, '', flag_values=X)\nX.mark_as_parsed()",
            "X.rate",
        ),
        (
            "import dataclasses as d\n@d.dataclass(slots=True)\nclass C:\n a: int\nX = C(RATE)",
            "X.a",
        ),
        ("import fractions\nX = fractions.Fraction(RATE)", "X"),
        ("import textwrap\nX = textwrap.TextWrapper(width=RATE)", "X.fill('a b c')"),
        ("X = {'rate': RATE}.get", "X('rate')"),
        ("import re\nX = re.compile('RATE').sub", "X('a', '12')"),
        ("import numpy\nX = numpy.array([[RATE], 'a'], object)", "X[0]"),
        ("import pandas\nX = pandas.DataFrame({'rate': [RATE]})", "X.sum().item()"),
        ("import optax\nX = optax.linear_schedule(RATE, 0, 9)", "X(0)"),
        ("import optax\nX = optax.sgd(0.1, momentum=RATE)", "X"),
    ],
)
def test_a_setting_counts_in_whatever_object_holds_it(head, value):
    source = with_body(f"return str({value})", head)
    first, again, other = (loaded(source.replace("RATE", rate)).digest for rate in "112")
    assert first == again != other


def test_flags_that_a_plugin_does_not_read_and_its_logger_do_not_count():
    head = "import argparse, logging\nLOG = logging.getLogger(__name__)\n"
    head += "ARGS = argparse.Namespace(mark='|', workdir='first', steps=1)"
    source = with_body("LOG.debug('read')\n return ARGS.mark", head)
    before = loaded(source).digest
    plugins._registered.clear()
    later = source.replace("first", "second").replace("steps=1", "steps=2")
    assert loaded(later, "renamed.py").digest == before


@pytest.mark.parametrize(
    ("head", "place"),
    [
        ("X = 1", "X"),
        ("import argparse\nX = argparse.Namespace(rate=1)", "X.rate"),
        ("X = {'loss': {'rate': 1}}", "X['loss']['rate']"),
        ("class Loss:\n def __init__(self):\n  self.rate = 1\nX = Loss()", "X.rate"),
    ],
)
def test_a_value_that_is_set_anew_counts_unless_the_plugin_sets_it(head, place):
    reader = loaded(with_body(f"return str({place})", head))
    before = reader.digest
    exec(f"{place} = 2", reader.value.__globals__)
    assert reader.digest != before

    counter = loaded(with_body(f"global X\n {place} += 1\n return 'a'", head))
    before = counter.digest
    counter(RECORD.facts)
    assert counter.digest == before


def test_the_environment_is_no_part_of_a_plugin(monkeypatch):
    source = with_body("return environ.get('MARK', '|')", "from os import environ")
    before = loaded(source).digest
    monkeypatch.setenv("JOB_NUMBER", "17")
    assert loaded(source).digest == before


def test_the_key_of_tokens_follows_a_file_that_a_linearization_reads():
    loaded(with_body("return Path('word.txt').read_text()", "from pathlib import Path"))
    keys = set()
    for word in ("one", "two", "one"):
        Path("word.txt").write_text(word)
        keys.add(linearized_digest([RECORD], MINE))
    assert len(keys) == 2


def test_a_formats_own_marks_reach_the_model_and_only_values_get_stand_ins(manual):
    plugins.load(str(manual))
    codec = TextCodec(tiny.TOKENIZER, TextSettings(linearization="hrt"))
    example = codec.example(Record((Fact("Łuków_東京", "is", "<5"),), ("Łuków 東京 is <5.",)))
    assert example.source == "<H> Lukow Harper <R> is <T> Parker5"
    assert example.targets == ("Lukow Harper is Parker5.",)


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ("'<H> %s <R> %s <T> %s' % facts[0]", "<H> Lukow_Harper <R> is <T> Parker"),
        ("'<H>%s<R>%s<T>%s' % facts[0]", "<H>Lukow_Harper<R>is<T>Parker"),
        ("'|'.join(facts[0]).lower()", "lukow_Harper|is|Parker"),
    ],
)
def test_values_get_stand_ins_however_a_format_sets_them_apart(form, expected):
    loaded(with_body(f"return {form}"))
    example = TextCodec(tiny.TOKENIZER, MINE).example(Record((Fact("Łuków_東京", "is", "大阪"),)))
    assert example.source == expected


def test_an_exported_linearization_holds_only_what_it_needs(tmp_path):
    write_linearization(loaded(FILE), tmp_path, RECORD.facts)
    exported = {}
    exec(source := Path("linearization.py").read_text(), exported)
    assert (
        exported["linearize"]([["A_B", "p", "o"], ["C", "p", "o"]], "mine") == "<H> A B and <H> C"
    )
    assert "hunter2" not in source


@pytest.mark.parametrize(
    ("body", "head"),
    [
        ("return str(numpy.size(facts))", "import numpy"),
        ("return 'a' if len(facts) < 9 else str(size(facts))", "from numpy import size"),
        ("return Word().text", "class Word:\n def __init__(self):\n  self.text = 'a'"),
        ("return str(os.getpid())", "import os"),
    ],
)
def test_one_that_cannot_run_alone_is_not_exported(body, head, tmp_path):
    with pytest.raises(UserError, match="cannot go into an export"):
        write_linearization(loaded(with_body(body, head)), tmp_path, RECORD.facts)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return {}[len(facts)]", r"'mine' failed at .*mine\.py, line 5: KeyError: 2"),
        ("return list(facts)", "must return a string"),
    ],
)
def test_a_failing_plugin_is_named_and_is_no_bad_record(body, message):
    loaded(with_body(body))
    with pytest.raises(PluginError, match=message):
        source_text(RECORD, MINE)


@pytest.mark.parametrize(
    ("source", "flag", "message"),
    [
        ("", "absent.py", "There is no plugin file"),
        ("", "absent.module", "No module named 'absent'"),
        ("\n1 / 0", "mine.py", "mine.py, line 2: ZeroDivisionError"),
        ("def (", "mine.py", "SyntaxError"),
        ("import d2t_jax\nd2t_jax.register('optimiser', 'a')", "mine.py", "mean 'optimizer'"),
        ("import d2t_jax\nd2t_jax.register('metric', 'a,b')", "mine.py", "cannot name a metric"),
        ("import d2t_jax\nd2t_jax.register('metric', 'bleu')(len)", "mine.py", "is built in"),
    ],
)
def test_a_bad_plugin_gets_one_message(source, flag, message):
    Path("mine.py").write_text(source)
    flags = ["--predictions=a.txt", "--references=b.txt", f"--plugin={flag}"]
    assert message in tiny.call("evaluate", *flags, status=2)[1]


def test_two_files_cannot_share_a_name():
    loaded(FILE)
    with pytest.raises(UserError, match=r"mine\.py and .*other\.py both have a metric 'other'"):
        loaded(FILE, "other.py")


@pytest.mark.parametrize(
    ("key", "name", "message"),
    [
        ("train.best_by", "blue", "Did you mean 'bleu'"),
        ("train.optimizer", "adam", "Did you mean 'adamw'"),
        ("train.callbacks", "mine", "train.callbacks: Unknown callback 'mine'.*--plugin"),
    ],
)
def test_a_config_holds_any_name_until_it_is_used(key, name, message):
    config = Config().override({key: name})
    with pytest.raises(UserError, match=message):
        config.plugins()


def test_an_installed_package_needs_no_flag(tmp_path):
    (metadata := tmp_path / "site/counts-1.0.dist-info").mkdir(parents=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: counts\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[d2t_jax.metrics]\nletters = counts:letters\n")
    Path("site/counts.py").write_text("def letters(texts, _):\n    return list(map(len, texts))")
    sys.path.append(str(tmp_path / "site"))
    assert d2t_jax.score(["ab", "abcd"], [RECORD] * 2, "letters") == {"letters": 3}


def test_a_metric_of_each_text_or_of_all_has_an_interval_and_a_signature():
    d2t_jax.register("metric", "each")(lambda texts, _: [len(text) for text in texts])
    d2t_jax.register("metric", "all")(lambda texts, _: len("".join(texts)) / len(texts))
    texts = ["a" * n for n in range(1, 22)]
    each, whole = d2t_jax.score_details(texts, [RECORD] * 21, "each,all").values()
    assert each.value == whole.value == 11
    # The standard error of the mean is 1.354, and Student's t is 2.086.
    assert each.interval == pytest.approx(whole.interval)
    assert each.interval == pytest.approx((8.18, 13.82), abs=0.2)
    assert each.signature.startswith("plugin:each|source:")
    d2t_jax.register("metric", "few")(lambda texts, _: [1])
    with pytest.raises(PluginError, match="a finite number for each text"):
        d2t_jax.score(texts, [RECORD] * 21, "few")
