"""The resource that says where models and history are kept."""

import dagster as dg
from pydantic import Field

from dq_core.storage.stores import Stores


class DQResource(dg.ConfigurableResource):
    """Where monitors keep their models and history.

    A setting left out comes from the environment, as it does for the ``dq`` command.
    """

    home: str | None = Field(
        default=None, description="Folder of the local stores: $DQ_HOME, else $DAGSTER_HOME/dq, else ./.dq."
    )
    mlflow_uri: str | None = Field(default=None, description="MLflow tracking and registry URI.")
    models_location: str | None = Field(
        default=None, description="Folder or object-store URI of the model files."
    )
    registry_table: str | None = Field(default=None, description="Delta table of model metadata.")
    metrics_table: str | None = Field(default=None, description="Delta table of metric history.")
    results_table: str | None = Field(default=None, description="Delta table of verdicts and decisions.")
    batches_table: str | None = Field(default=None, description="A batch log of format 1, to migrate.")
    storage_options: dict[str, str] | None = Field(
        default=None, description="Object-store settings for delta-rs."
    )

    def stores(self, mlflow_uri: str | None = None) -> Stores:
        return Stores(
            home=self.home,
            mlflow_uri=mlflow_uri or self.mlflow_uri,
            models_location=self.models_location,
            registry_table=self.registry_table,
            metrics_table=self.metrics_table,
            results_table=self.results_table,
            batches_table=self.batches_table,
            storage_options=self.storage_options,
        )


# Definitions merge only if a key's resource is the very same object in each.
DEFAULT_RESOURCE = DQResource()
