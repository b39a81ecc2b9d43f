"""python -m benchmarks.coders TEXTS MODEL... prints how many files a second each model's folder codes on one thread."""

import sys
import time
from pathlib import Path

from benchmarks.timing import one_thread
from medcode_spark.coders.model import Model
from medcode_spark.records import Encounter, Note
from medcode_spark.storage import Location

if __name__ == "__main__":
    files = sorted(Path(sys.argv[1]).glob("*.txt"))
    encounters = [Encounter(file.stem, (Note(file.stem, file.read_text()),)) for file in files]
    for folder in sys.argv[2:]:
        model = Model.load(Location.of(folder), bulk=True)
        model.suggest(encounters[:1])
        # One pass only: a second would find every word in the linker's memory of spellings.
        with one_thread():
            started = time.process_time()
            model.suggest(encounters[1:])
        print(f"{model.manifest.kind} {folder}: {(len(files) - 1) / (time.process_time() - started):.1f} a second")
