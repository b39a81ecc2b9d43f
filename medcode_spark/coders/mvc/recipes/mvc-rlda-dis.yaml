# The paper's Table 2, for discharge summaries and all codes.
extends: mvc-rlda-full
categories: [Discharge summary]
