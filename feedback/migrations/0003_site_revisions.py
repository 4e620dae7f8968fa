import uuid

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("capture", "0005_site_revisions"),
        ("feedback", "0002_translatable_names"),
    ]

    operations = [
        migrations.CreateModel(
            name="ModelVersion",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ("created", models.DateTimeField(default=django.utils.timezone.now)),
                ("comparison", models.JSONField(default=dict)),
            ],
            options={
                "verbose_name": "model version",
                "verbose_name_plural": "model versions",
                "ordering": ["-created"],
            },
        ),
        migrations.CreateModel(
            name="MatchPolicy",
            fields=[],
            options={
                "verbose_name": "match policy",
                "verbose_name_plural": "match policy",
                "proxy": True,
                "indexes": [],
                "constraints": [],
            },
            bases=("capture.siterevision",),
        ),
        migrations.CreateModel(
            name="Calibration",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("version", models.CharField(max_length=40)),
                ("people", models.PositiveIntegerField()),
                ("pairs", models.PositiveBigIntegerField()),
                ("caution", models.FloatField(null=True)),
                ("duplicates", models.JSONField(default=list)),
                ("created", models.DateTimeField(auto_now_add=True)),
                (
                    "sensor",
                    models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, to="capture.sensor"),
                ),
            ],
            options={
                "verbose_name": "calibration",
                "verbose_name_plural": "calibrations",
            },
        ),
    ]
