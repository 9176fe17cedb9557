"""Has `inspectdb` write the models, and reads through them."""

import importlib
import sys
from datetime import date
from pathlib import Path

import django
from common import ADDRESS, DATABASE, show
from django.conf import settings
from django.core.management import call_command
from django.db import transaction
from django.db.models import Count, F, Max, Q, Sum, Window
from django.db.models.functions import Rank, TruncMonth

database = {
    "ENGINE": "django.db.backends.postgresql",
    "HOST": ADDRESS.hostname,
    "PORT": ADDRESS.port,
    "NAME": DATABASE,
    "USER": ADDRESS.username,
    "PASSWORD": ADDRESS.password,
}
Path("shop").mkdir()
sys.path.append(".")
settings.configure(DATABASES={"default": database}, INSTALLED_APPS=["shop"], TIME_ZONE="Asia/Tokyo")
django.setup()

with open("shop/models.py", "w") as source:
    call_command("inspectdb", include_views=True, include_partitions=True, stdout=source)
written = Path("shop/models.py").read_text()
assert "Unable to inspect" not in written, written
show("models", [line for line in written.splitlines() if line and not line.startswith("#")])
importlib.invalidate_caches()
models = importlib.import_module("shop.models")
customers, orders = models.Customers.objects.order_by("id"), models.Orders.objects.order_by("id")

show("customers", customers.values())
show("tickets", models.Tickets.objects.filter(state="open").values())
show("joined", orders.filter(customer__name__icontains="ad").values("id", "customer__phone"))
show("spending", customers.annotate(n=Count("orders"), spent=Sum("orders__total")).values())
show(
    "dates", orders.filter(Q(due__year=2024, due__gt=date(2024, 4, 1)) | Q(paid=None)).values("id")
)
months = orders.annotate(month=TruncMonth("shipped")).order_by("month").values("month")
show("months", months.annotate(most=Max("total")))
ranked = orders.annotate(place=Window(Rank(), partition_by="customer", order_by=F("total").desc()))
show("ranked", ranked.values_list("id", "place")[2:5])
show("exists", [orders.filter(pk=key).exists() for key in (1, 4)])
show("held cursor", orders.values_list("id", "total").iterator(chunk_size=3))
with transaction.atomic():
    show("cursor", orders.values_list("id", "placed", "shipped", "sizes").iterator(chunk_size=3))
