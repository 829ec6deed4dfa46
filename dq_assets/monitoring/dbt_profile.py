"""The database that a dbt project's profile names. Importing dbt to ask it would take seconds."""

import os
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import yaml
from jinja2 import StrictUndefined, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from dq_core.errors import ConfigError

Target = Mapping[str, Any]


def database_of(project: Any) -> Any:
    """``project`` is a ``DbtCliResource`` or a ``DbtProject``."""
    if project is None:
        raise ConfigError("Its dbt project cannot be found. Pass warehouse=, a resource or a URL.")
    folder = Path(project.project_dir)
    places = [project.profiles_dir, os.environ.get("DBT_PROFILES_DIR"), folder, Path.home() / ".dbt"]
    files = [Path(folder, place, "profiles.yml") for place in places if place]
    if (file := next((each for each in files if each.is_file()), None)) is None:
        raise ConfigError(f"There is no profiles.yml at {files[0]}. Pass warehouse=, a resource or a URL.")
    name = (
        project.profile or os.environ.get("DBT_PROFILE") or _read(folder / "dbt_project.yml").get("profile")
    )
    profile = _read(file).get(name := _rendered(name)) or {}
    chosen = project.target or os.environ.get("DBT_TARGET") or _rendered(profile.get("target", "default"))
    if not (target := (profile.get("outputs") or {}).get(chosen)):
        raise ConfigError(f"{file} has no target {chosen!r} in the profile {name!r}.")
    target = _rendered(target)
    try:
        return _ADAPTERS[target["type"]](target, folder)
    except KeyError as missing:
        raise ConfigError(
            f"The {target.get('type')} target {chosen!r} in {file} cannot be used without {missing}. "
            "Pass warehouse=, a resource or a URL."
        ) from None


def _duckdb(target: Target, folder: Path) -> Path:
    if ":" in Path(target["path"]).parts[0][2:] or target["path"].startswith(":"):
        raise ConfigError("dbt's DuckDB is no file. Pass warehouse=, a resource that connects to it.")
    return folder / Path(target["path"]).expanduser()


def _postgres(target: Target, folder: Path) -> Any:
    from sqlalchemy import URL

    query = {
        name: str(target[name])
        for name in ("sslmode", "sslcert", "sslkey", "sslrootcert")
        if target.get(name)
    }
    return URL.create(
        "postgresql",
        username=target["user"],
        password=str(target.get("password") or target.get("pass") or "") or None,
        host=target["host"],
        port=int(target.get("port", 5432)),
        database=target.get("dbname") or target["database"],
        query=query | ({"options": f"-c role={target['role']}"} if target.get("role") else {}),
    )


def _snowflake(target: Target, folder: Path) -> Any:
    same = ("account", "user", "password", "role", "warehouse", "database", "authenticator", "token", "host")
    renamed = {"private_key_path": "private_key_file", "private_key_passphrase": "private_key_file_pwd"}
    names = {name: name for name in (*same, "private_key")} | renamed
    return _opener(
        "snowflake.connector", **{ours: target[name] for name, ours in names.items() if target.get(name)}
    )


def _databricks(target: Target, folder: Path) -> Any:
    host, path, token = target["host"], target["http_path"], target["token"]
    return _opener("databricks.sql", server_hostname=host, http_path=path, access_token=token)


def _bigquery(target: Target, folder: Path) -> Any:
    """Only with a service account's key, so that no default credential is looked up."""
    from google.cloud.bigquery import Client

    settings = {"project": target.get("execution_project") or target.get("project") or target["database"]}
    settings["location"] = target.get("location")
    if key := target.get("keyfile_json"):
        return Client.from_service_account_info(key, **settings)
    return Client.from_service_account_json(str(folder / target["keyfile"]), **settings)


@cache  # tables are joined in the database only if the same function opens both
def _opener(driver: str, **settings: Any) -> Callable[[], Any]:
    from importlib import import_module

    return partial(import_module(driver).connect, **settings)


_ADAPTERS = {
    "duckdb": _duckdb,
    "postgres": _postgres,
    "snowflake": _snowflake,
    "databricks": _databricks,
    "bigquery": _bigquery,
}


def _read(path: Path) -> dict[str, Any]:
    try:
        return yaml.safe_load(path.read_text()) or {}
    except (
        OSError,
        yaml.YAMLError,
    ) as error:  # a parser's message quotes the line, which may hold a password
        raise ConfigError(f"Cannot read {path}: {type(error).__name__}.") from None


def _rendered(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _rendered(each) for name, each in value.items()}
    if not (isinstance(value, str) and ("{{" in value or "{%" in value)):
        return value
    templates = SandboxedEnvironment(undefined=StrictUndefined)
    templates.filters |= dict.fromkeys(["as_text", "as_number", "as_bool", "as_native"], str)
    try:
        return templates.from_string(value).render(env_var=_env_var)
    except TemplateError:
        raise ConfigError(
            "profiles.yml has a template that needs more than env_var. Pass warehouse=, a resource or a URL."
        ) from None


def _env_var(name: str, default: Any = None) -> Any:
    if (value := os.environ.get(name, default)) is None:
        raise ConfigError(f"profiles.yml needs the environment variable {name}, which is not set.")
    return value
