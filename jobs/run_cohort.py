"""spark-submit --properties-file conf/cluster.conf jobs/run_cohort.py conf/cohort.yaml --lakehouse URI"""

import sys

from medcode_spark.cli.main import main

if __name__ == "__main__":
    main(["cohort", *sys.argv[1:]])
