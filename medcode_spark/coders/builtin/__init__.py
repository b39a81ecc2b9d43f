"""`builtin:icd10`: codes English notes from the code books alone, with nothing learned."""

from medcode_spark.coders.families import Family, lazy

FAMILY = Family(load=lazy(f"{__name__}.coder:load"))
