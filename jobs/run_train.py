"""spark-submit --properties-file conf/cluster.conf jobs/run_train.py conf/cluster.yaml --name NAME --lakehouse URI"""

import sys

from medcode_spark.cli.main import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
