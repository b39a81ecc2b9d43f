# The paper's Table 2, for discharge summaries and 50 codes.
extends: mvc-rlda-dis50
description_weight: 0
kernel_sizes: [2, 4, 6, 8]
