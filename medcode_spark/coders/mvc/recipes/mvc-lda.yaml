# The same network without the description regulariser.
extends: mvc-rlda
description_weight: 0
