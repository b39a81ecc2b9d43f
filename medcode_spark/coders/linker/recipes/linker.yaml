# Finds mentions and links them to any code of the code set.
kind: linker
