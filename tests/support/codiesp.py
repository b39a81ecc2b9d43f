def write_corpus(folder):
    """One training case and one background case, made up, in CodiEsp's layout."""
    files = {
        "train/text_files/a.txt": "Neumonía\nbasal derecha.",
        "train/text_files_en/a.txt": "Right basal pneumonia.",
        "train/trainD.tsv": "a\tj18.9\n",
        "train/trainP.tsv": "a\t3e03\n",
        "train/trainX.tsv": "a\tDIAGNOSTICO\tj18.9\tderecha neumonía\t15 22;9 9;0 8\n",
        "background/text_files/b.txt": "Fiebre.",
        "background/text_files/a.txt": "Neumonía\nbasal derecha.",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return folder
