"""PLM-ICD: a pretrained encoder reads the encounter in chunks, and label attention pools over all of them."""

from medcode_spark.coders.families import SHARDED, Family, lazy
from medcode_spark.coders.plm_icd.settings import PlmIcdRecipe

FAMILY = Family(
    recipe=PlmIcdRecipe,
    dataset=SHARDED,
    train=lazy(f"{__name__}.training:train"),
    load=lazy(f"{__name__}.coder:load"),
    evidence_is_window=True,
    chosen_on_dev="epoch and threshold",
)
