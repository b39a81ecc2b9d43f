"""Token classification with a pretrained encoder."""

from medcode_spark.coders.bert.settings import BertRecipe
from medcode_spark.coders.families import IN_MEMORY, Family, lazy

FAMILY = Family(
    recipe=BertRecipe,
    dataset=IN_MEMORY,
    train=lazy(f"{__name__}.training:train"),
    load=lazy(f"{__name__}.coder:load"),
    needs_mentions=True,
)
