from typing import Any

from django.db import migrations, models


def mark_experts_labels(apps: Any, schema_editor: Any) -> None:
    labels = apps.get_model("recognition", "Label").objects
    for label in labels.exclude(previous=None).select_related("previous"):
        has_a_pin = any(pinned for _low, _high, pinned in label.ranges)
        was_edited = label.means == label.previous.means and label.ranges != label.previous.ranges
        if has_a_pin or was_edited:
            labels.filter(pk=label.pk).update(set_by_expert=True)


class Migration(migrations.Migration):
    dependencies = [("recognition", "0003_site_revisions")]

    operations = [
        migrations.AddField(
            model_name="label",
            name="set_by_expert",
            field=models.BooleanField(default=False, verbose_name="set by an expert"),
        ),
        migrations.AddField(
            model_name="label",
            name="refit_suggested",
            field=models.BooleanField(default=False, verbose_name="refit suggested"),
        ),
        migrations.RunPython(mark_experts_labels, migrations.RunPython.noop),
    ]
