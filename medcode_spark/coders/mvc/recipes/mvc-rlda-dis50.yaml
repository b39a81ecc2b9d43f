# The paper's Table 2, for discharge summaries and 50 codes.
extends: mvc-rlda-dis
top_codes: 50
description_weight: 0.005
