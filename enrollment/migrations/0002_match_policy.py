from typing import Any

from django.db import migrations


def create_policy(apps: Any, _: Any) -> None:
    apps.get_model("enrollment", "MatchPolicy").objects.create()


class Migration(migrations.Migration):
    dependencies = [("enrollment", "0001_initial")]
    operations = [migrations.RunPython(create_policy, migrations.RunPython.noop)]
