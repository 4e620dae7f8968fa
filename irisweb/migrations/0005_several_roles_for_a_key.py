from typing import Any

from django.db import migrations, models


def list_the_role(apps: Any, schema_editor: Any) -> None:
    for key in apps.get_model("irisweb", "ApiKey").objects.all():
        key.roles = [key.role]
        key.save(update_fields=["roles"])


class Migration(migrations.Migration):
    dependencies = [("irisweb", "0004_tie_earlier_answers")]

    operations = [
        migrations.AddField("apikey", "roles", models.JSONField(default=list, verbose_name="roles")),
        migrations.RunPython(list_the_role),
    ]
