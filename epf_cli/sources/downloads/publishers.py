"""The publishers whose downloads are known. Adding one takes a module and a line here."""

from epf_cli.sources.downloads.energy_charts import ENERGY_CHARTS
from epf_cli.sources.downloads.entsoe import ENTSOE
from epf_cli.sources.downloads.smard import SMARD

PUBLISHERS = (SMARD, ENTSOE, ENERGY_CHARTS)
