# Huang et al. (2022): a pretrained encoder reads the encounter in chunks, and label attention pools over all of them.
kind: plm-icd
