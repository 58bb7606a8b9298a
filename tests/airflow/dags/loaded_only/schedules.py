"""Schedules whose runs are compared with those of Airflow's timetables."""

from datetime import timedelta

import pendulum
from airflow import DAG
from airflow.operators.empty import EmptyOperator
from airflow.timetables.base import DagRunInfo, Timetable
from airflow.timetables.interval import CronDataIntervalTimetable
from airflow.timetables.trigger import CronTriggerTimetable

ZONE = "America/New_York"


class Workdays(Timetable):
    """From 6:00 on one workday to 6:00 on the next, by the clock of the zone."""

    def next_dagrun_info(self, *, last_automated_data_interval, restriction):
        last = last_automated_data_interval
        start = pendulum.instance(last.end if last else restriction.earliest).in_timezone(ZONE).at(6)
        if restriction.latest and start > restriction.latest:
            return None
        return DagRunInfo.interval(start, start.add(days=3 if start.isoweekday() == 5 else 1))


SCHEDULES = {
    "cron": "29 20 * * *",
    "on_the_bounds": "@daily",
    "period": timedelta(hours=30),
    "days": timedelta(days=1),
    "trigger_on_the_bounds": CronTriggerTimetable("0 0 * * *", timezone=ZONE),
    "interval": CronDataIntervalTimetable("0 6 * * *", timezone=ZONE),
    "trigger": CronTriggerTimetable("0 6 * * 1-5", timezone="Asia/Kolkata"),
    "once": "@once",
    "custom": Workdays(),
}

DAGS = []
for name, schedule in SCHEDULES.items():
    with DAG(
        f"schedule_{name}",
        schedule=schedule,
        start_date=pendulum.datetime(2024, 3, 7, tz=ZONE),
        end_date=pendulum.datetime(2024, 3, 13, tz=ZONE),
        catchup=True,
    ) as dag:
        EmptyOperator(task_id="only")
    DAGS.append(dag)
