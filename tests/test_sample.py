import pandas as pd

from sample_data.simulate import simulate
from tests.support import SAMPLE


def test_the_script_makes_the_bundled_sample(tmp_path):
    simulate(tmp_path)
    for made in tmp_path.iterdir():
        read = pd.read_csv if made.suffix == ".csv" else pd.read_parquet
        # Another processor may round a last digit the other way.
        pd.testing.assert_frame_equal(read(made), read(SAMPLE / made.name), atol=1.01, rtol=0)
    assert len(list(tmp_path.iterdir())) == 6
    assert sum(path.stat().st_size for path in SAMPLE.iterdir()) < 3_000_000


def test_the_sample_has_what_real_data_has():
    market = pd.read_parquet(SAMPLE / "market.parquet").set_index("time")
    rows_a_day = market.groupby(market.index.tz_convert("Europe/Berlin").date).size()
    assert set(rows_a_day) == {23, 24, 25, 96, 100}
    assert 0.005 < (market["price"] < 0).mean() < 0.1
    assert market["price"].corr(market["load"] - market["gen_wind_onshore"] - market["gen_solar"]) > 0.85
