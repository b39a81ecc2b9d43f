"""spark-submit --properties-file conf/cluster.conf jobs/run_ablate.py --name NAME --lakehouse URI"""

import sys

from medcode_spark.cli.main import main

if __name__ == "__main__":
    main(["ablate", *sys.argv[1:]])
