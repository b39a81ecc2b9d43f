# The paper's Table 2, for all notes and all codes.
extends: mvc-rlda-full
description_weight: 0
kernel_sizes: [8, 10, 12, 14]
