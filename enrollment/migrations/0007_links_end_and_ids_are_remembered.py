from typing import Any

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


def carry_links_over(apps: Any, schema_editor: Any) -> None:
    links = apps.get_model("enrollment", "Invitation").objects
    links.filter(opened=True).update(browser=models.F("digest"))  # which is what that browser's session holds
    links.filter(person__references__confirmed=True).update(state="enrolled")


class Migration(migrations.Migration):
    dependencies = [("enrollment", "0006_person_registered_by")]

    operations = [
        migrations.CreateModel(
            name="FormerId",
            fields=[
                ("fingerprint", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("created", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "person",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="enrollment.person",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="importresult",
            name="duplicate_of",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="enrollment.person",
                verbose_name="duplicate of",
            ),
        ),
        migrations.AddField(model_name="invitation", name="browser", field=models.CharField(blank=True, max_length=64)),
        migrations.AddField(
            model_name="invitation",
            name="state",
            field=models.CharField(
                choices=[
                    ("open", "Open"),
                    ("finished", "Finished"),
                    ("enrolled", "Enrolled"),
                    ("cancelled", "Cancelled"),
                ],
                default="open",
                max_length=10,
            ),
        ),
        migrations.AlterField(
            model_name="reference",
            name="confirmed",
            field=models.BooleanField(
                default=True,
                help_text="One sent through a link, or held back from an import, matches no one until confirmed.",
                verbose_name="confirmed",
            ),
        ),
        migrations.RunPython(carry_links_over),
    ]
