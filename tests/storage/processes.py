"""Work for other processes, which are forked from one that has imported MLflow already."""

import ctypes
import itertools
import multiprocessing
import os
import resource
import signal
from concurrent.futures import ProcessPoolExecutor

import sqlalchemy

import dq_core
from dq_core.storage.registry.table import RegistryTable

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    [
        __name__,
        "mlflow.store.tracking.sqlalchemy_store",
        "mlflow.store.model_registry.sqlalchemy_store",
        "dq_core.rows.model",
    ]
)


def call(function, *arguments):
    with ProcessPoolExecutor(1, CONTEXT) as pool:
        return pool.submit(function, *arguments).result(timeout=120)


def was_killed(function, *arguments):
    process = CONTEXT.Process(target=function, args=arguments)
    process.start()
    process.join(120)
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0


def save_together(barrier, home, model):
    registry = dq_core.Stores(home).registry
    barrier.wait()
    for name in ("shared", f"own{os.getpid()}"):
        registry.save(name, model, tags={"writer": str(os.getpid())})


def together(count, function, *arguments):
    barrier = CONTEXT.Barrier(count)
    workers = [CONTEXT.Process(target=function, args=(barrier, *arguments)) for _ in range(count)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join(300)
    assert [worker.exitcode for worker in workers] == [0] * count


def save_and_sync(barrier, home, mlflow_uri, model):
    registry = dq_core.Stores(home, mlflow_uri).registry
    barrier.wait()
    for _ in range(2):
        registry.save("raced", model)
        registry.sync("raced")


def save_and_die(home, model, moment):
    """Die at the given moment, counting each rename, database commit and write of the table."""
    moments = itertools.count()

    def tick(*_):
        if next(moments) == moment:
            os.kill(os.getpid(), signal.SIGKILL)

    def after_tick(function):
        return lambda *arguments: tick() or function(*arguments)

    def on_statement(connection, _cursor, statement, *_):
        if statement.lstrip().startswith(("INSERT", "UPDATE", "DELETE", "CREATE")):
            tick()  # the change is in SQLite's journal, and is not committed

    sqlalchemy.event.listen(sqlalchemy.Engine, "after_cursor_execute", on_statement)
    RegistryTable.update = after_tick(RegistryTable.update)
    os.fsync = after_tick(os.fsync)
    dq_core.Stores(home).registry.save("orders", model)


def save_with_little_room(home, model, size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    dq_core.Stores(home).registry.save("orders", model)


def without_privileges(function, *arguments):
    if os.geteuid() == 0:  # root ignores permissions until it gives up its Linux capabilities
        header, nothing = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
        assert ctypes.CDLL(None).capset(header, nothing) == 0
    return function(*arguments)


def save(home, model):
    dq_core.Stores(home).registry.save("orders", model)


def champion_seed(home):
    return dq_core.Stores(home).registry.load("orders").settings.seed
