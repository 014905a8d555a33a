"""A client for a running fitline service.

model = Client("http://127.0.0.1:8000").train("houses.csv", target="price")
model.predict(new_houses)
"""

from fitline.client.notices import FitlineError, FitlineWarning
from fitline.client.service import Client, Model

__all__ = ["Client", "FitlineError", "FitlineWarning", "Model"]
