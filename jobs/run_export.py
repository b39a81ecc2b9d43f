"""spark-submit --properties-file conf/cluster.conf jobs/run_export.py omop FOLDER --lakehouse URI"""

import sys

from medcode_spark.cli.main import main

if __name__ == "__main__":
    main(["export", *sys.argv[1:]])
