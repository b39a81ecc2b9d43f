"""spark-submit --properties-file conf/cluster.conf jobs/run_erase.py --patient ID --yes --lakehouse URI"""

import sys

from medcode_spark.cli.main import main

if __name__ == "__main__":
    main(["erase", *sys.argv[1:]])
