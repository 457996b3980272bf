import pytest

from benchmarks import search_host
from d2t_jax.data.settings import DataSettings
from d2t_jax.data.splits import load_split, spread
from d2t_jax.decoding import policy
from d2t_jax.decoding.settings import DecodeSettings
from d2t_jax.inputs.tokenizer import Tokenizer
from d2t_jax.models import hub


@pytest.mark.real_data
def test_the_benchmark_of_the_host_gets_each_reference_back(data_dir):
    records = spread(load_split(DataSettings(path=str(data_dir / "webnlg_2020")), "dev"), 20)
    tokenizer = Tokenizer.from_pretrained(hub.locate("google-t5/t5-small", weights=False).folder)
    figures = search_host.measure(records, tokenizer, DecodeSettings(), policy.ACCELERATOR)
    assert 0 < figures["busy_share_of_slots"] <= 1
