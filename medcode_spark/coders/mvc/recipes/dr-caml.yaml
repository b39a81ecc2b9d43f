# CAML with each code's output vector pulled towards its title, as hard as its authors pull for 50 codes.
extends: caml
regularised: output
description_weight: 10
