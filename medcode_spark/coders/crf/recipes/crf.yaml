# A conditional random field finds mentions, and the nearest training mentions name them.
kind: crf
