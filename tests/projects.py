"""Projects on disk, for the tests of every kind."""

from textwrap import dedent

# One workflow whose functions use all that a module offers.
REAL_CODE = {
    "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\ndependencies = ["tidemill"]\n',
    "amount.txt": "21",
    ".env": "PASSWORD=hunter2\n",
    "src/shop/__init__.py": "",
    "src/shop/rates.csv": "2\n",
    "src/shop/money.py": """
        from dataclasses import dataclass
        from importlib.resources import files

        @dataclass
        class Order:
            amount: int

            def converted(self):
                return self.amount * int(files("shop").joinpath("rates.csv").read_text())

        def check(value):
            raise ValueError(f"{value} is too much")
        """,
    "flows/naming.py": "from tidemill import Dataset\nORDERS = Dataset('orders')\n",
    "flows/orders.py": """
        import functools

        import tidemill
        from naming import ORDERS
        from shop.money import Order, check
        from tidemill import Group, Workflow, shell, task

        AMOUNT = int(open("amount.txt").read())

        def with_unit(function):
            @functools.wraps(function)
            def wrapper(*args, **kwargs):
                return function("EUR", *args, **kwargs)
            return wrapper

        @task
        def order():
            return Order(AMOUNT)

        @tidemill.task(outlets=[ORDERS])
        @with_unit
        def total(unit, order):
            return f"{order.converted()} {unit} of {ORDERS.name}"

        @task(allow_failure=True)
        def audit(text):
            check(text)

        @Workflow("orders", defaults={"image": "python:3.12-slim"})
        def orders():
            summed = total(order())
            global regions
            regions = Group("regions")
            script = 'cat "$TIDEMILL_CODE/src/shop/rates.csv" >$TIDEMILL_OUTPUT; [ ! -e "$TIDEMILL_CODE/.env" ]'
            [audit(f"{summed:>3}"), shell("script", script, when=summed != "")] << regions

        with regions:
            for region in ("eu", "us"):
                @task
                def greet(region=region):
                    return region
                greet()
        """,
}
REAL_OUTPUTS = {"total": "42 EUR of orders", "greet": "eu", "greet_2": "us", "script": 2}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(dedent(text).lstrip("\n"))
    return folder


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def workflow(name, more=""):
    head = f"apiVersion: tidemill.dev/v1\nkind: Workflow\nmetadata: {{name: {name}}}\n"
    return f"{head}spec:\n  tasks: [{{name: a, join: true}}]\n  {more}\n"


def dataset(name, spec="{}"):
    return f"apiVersion: tidemill.dev/v1\nkind: Dataset\nmetadata: {{name: {name}}}\nspec: {spec}\n"
