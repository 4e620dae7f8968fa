from django.contrib import admin
from django.utils.translation import gettext_lazy

from irisweb.admin import accounts, keys

__all__ = ["accounts", "keys"]

admin.site.index_title = gettext_lazy("Dashboard")
