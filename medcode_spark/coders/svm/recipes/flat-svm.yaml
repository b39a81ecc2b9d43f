# A linear SVM for each code, on the tf-idf of 10,000 words.
kind: svm
max_words: 10000
