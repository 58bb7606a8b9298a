"""Mapped tasks and groups: a cross product, zip, map, concat, expand_kwargs, and reducing."""

from shop.compat import AirflowSkipException, task, task_group


def label(number):
    return f"no. {number}"


def joined(pair):
    return f"{pair[0]} is {pair[1]}"


def add_tasks():
    @task
    def numbers():
        return [1, 2]

    @task
    def product(number, letter, joint):
        if (number, letter) == (1, "b"):
            raise AirflowSkipException
        return f"{number}{joint}{letter}"

    @task
    def keep(value):
        return value

    @task(trigger_rule="none_failed")
    def gather(products, doubled, ti=None):
        return [list(products), list(doubled), ti.xcom_pull(task_ids="product", map_indexes=2)]

    @task_group
    def each(number):
        @task
        def double(value, ti=None):
            return [value * 2, ti.map_index]

        return keep(double(number))

    found = numbers()
    gather(product.partial(joint="-").expand(number=found, letter=["a", "b"]), each.expand(number=found))
    zipped = keep.override(task_id="zipped").expand(value=found.zip(found.map(label)).map(joined))
    keep.override(task_id="chained").expand(value=zipped)

    one = keep.override(task_id="one")([{"value": "from kwargs"}])
    none = keep.override(task_id="none")([])
    keep.override(task_id="by_kwargs").expand_kwargs(one)
    keep.override(task_id="concatenated").expand(value=none.concat(one))
    keep.override(task_id="empty").expand(value=none)
