from collections.abc import Callable
from typing import Any

from django.db import migrations

MOVED = ["auditentry", "job", "keyrecord"]


def relabel(old_label: str, new_label: str) -> Callable[..., None]:
    """Permissions and the admin's log point to a content type, so they follow it."""

    def run(apps: Any, schema_editor: Any) -> None:
        content_types = apps.get_model("contenttypes", "ContentType").objects
        content_types.filter(app_label=old_label, model__in=MOVED).update(app_label=new_label)

    return run


class Migration(migrations.Migration):
    dependencies = [
        ("capture", "0002_translatable_names"),
        ("contenttypes", "0002_remove_content_type_name"),
    ]

    operations = [
        migrations.RenameIndex("job", new_name="job_by_kind_and_time", old_name="capture_job_kind_0c4992_idx"),
        *[migrations.AlterModelTable(model, f"foundation_{model}") for model in MOVED],
        migrations.RunPython(relabel("capture", "foundation"), relabel("foundation", "capture")),
    ]
