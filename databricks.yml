# A Databricks bundle. It has never been deployed: see docs/databricks.md.
bundle:
  name: medcode-spark

variables:
  lakehouse:
    description: The catalog.schema for the tables. It needs a volume named medcode.
  mapping:
    description: The column mapping for `medcode ingest table`, in a volume.
  model:
    default: icd10
  node_type:
    default: m6id.2xlarge
  gpu_node_type:
    default: g5.2xlarge

artifacts:
  wheel:
    type: whl
    path: .
    build: python -m build --wheel

resources:
  jobs:
    nightly:
      name: medcode nightly
      max_concurrent_runs: 1
      schedule:
        quartz_cron_expression: 0 0 2 * * ?
        timezone_id: UTC
      job_clusters:
        - job_cluster_key: cpu
          new_cluster:
            spark_version: 17.3.x-cpu-ml-scala2.13
            node_type_id: ${var.node_type}
            num_workers: 2
            data_security_mode: SINGLE_USER
      tasks:
        - task_key: ingest
          job_cluster_key: cpu
          libraries: [{whl: ./dist/*.whl}]
          python_wheel_task:
            package_name: medcode_spark
            entry_point: medcode
            parameters: [ingest, table, "${var.mapping}", --lakehouse, "${var.lakehouse}"]
        - task_key: code
          depends_on: [{task_key: ingest}]
          job_cluster_key: cpu
          libraries: [{whl: ./dist/*.whl}]
          python_wheel_task:
            package_name: medcode_spark
            entry_point: medcode
            parameters: [code, "${var.model}", --lakehouse, "${var.lakehouse}"]

    training:
      name: medcode training
      max_concurrent_runs: 1
      tasks:
        - task_key: train
          new_cluster:
            spark_version: 17.3.x-gpu-ml-scala2.13
            node_type_id: ${var.gpu_node_type}
            num_workers: 2
            data_security_mode: SINGLE_USER
            spark_conf:
              spark.task.resource.gpu.amount: "1"
          libraries: [{whl: ./dist/*.whl}]
          python_wheel_task:
            package_name: medcode_spark
            entry_point: medcode
            # Runtimes after 15.4 have no Horovod.
            parameters: [train, mvc-rlda, --name, "${var.model}", --workers, "2", --engine, torch,
                         --lakehouse, "${var.lakehouse}"]
