"""A program that raises several kinds of error and reports each to a DSN through sentry-sdk."""

import json
import sys

import sentry_sdk


def get_price(item):
    return item["price"]


def compute_total(cart):
    try:
        return sum([get_price(item) for item in cart])
    except KeyError as error:
        raise ValueError("bad cart") from error


def raise_chain():
    compute_total([{"sku": 7}])


def raise_while_handling():
    try:
        json.loads("{broken")
    except ValueError:
        {}["fallback"]


def raise_group():
    errors = []
    for task in (raise_chain, lambda: 1 / 0):
        try:
            task()
        except Exception as error:
            errors.append(error)
    raise ExceptionGroup("two tasks failed", errors)


def recurse_forever(depth=0):
    return recurse_forever(depth + 1)


def is_even(number=-1):
    return number == 0 or is_odd(number - 1)


def is_odd(number):
    return number != 0 and is_even(number - 1)


def raise_with_secret():
    stripe_api_key, attempts = "-".join(["hidden", "one"]), 3
    settings = {"db": {"dbPassword": stripe_api_key, "port": 5432}}
    raise PermissionError(f"rejected after {attempts} tries with {len(settings)} setting")


if __name__ == "__main__":
    sentry_sdk.init(
        dsn=sys.argv[1],
        release="shop@1.0.0",
        environment="production",
        server_name="web-1",
        in_app_include=["__main__"],
        in_app_exclude=["json"],
        auto_enabling_integrations=False,
    )
    sentry_sdk.set_user({"id": "42"})
    sentry_sdk.add_breadcrumb(category="cart", message="added sku 7")
    for name in sys.argv[2:]:
        try:
            globals()[name]()
        except Exception:
            sentry_sdk.capture_exception()
    sentry_sdk.flush(60)
