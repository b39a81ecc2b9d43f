from medcode_spark.lakehouse.session import session_settings


def test_jobs_that_overlap_leave_the_sessions_settings_as_they_were(spark):
    key = "spark.sql.shuffle.partitions"
    before, first, second = spark.conf.get(key), session_settings(spark, {key: 7}), session_settings(spark, {key: 9})
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert spark.conf.get(key) == "9"
    assert spark.conf.get(key) == before
