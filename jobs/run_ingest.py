"""spark-submit --properties-file conf/cluster.conf jobs/run_ingest.py mimic3 PATH --lakehouse URI"""

import sys

from medcode_spark.cli.main import main

if __name__ == "__main__":
    main(["ingest", *sys.argv[1:]])
