"""These tables exist already: capture's migrations made them, and then gave them these names."""

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

MODELS = [
    migrations.CreateModel(
        name="AuditEntry",
        fields=[
            ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ("created", models.DateTimeField(auto_now_add=True, verbose_name="created")),
            ("actor", models.CharField(max_length=150, verbose_name="actor")),
            ("action", models.CharField(max_length=100, verbose_name="action")),
            ("subject", models.CharField(blank=True, db_index=True, max_length=100, verbose_name="subject")),
            ("request_id", models.CharField(blank=True, max_length=32, verbose_name="request id")),
        ],
        options={
            "verbose_name": "audit entry",
            "verbose_name_plural": "audit entries",
            "ordering": ["-pk"],
        },
    ),
    migrations.CreateModel(
        name="KeyRecord",
        fields=[
            ("header", models.CharField(max_length=10, primary_key=True, serialize=False)),
        ],
    ),
    migrations.CreateModel(
        name="Job",
        fields=[
            ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ("kind", models.CharField(max_length=60, verbose_name="kind")),
            ("arguments", models.JSONField(default=dict)),
            (
                "state",
                models.CharField(
                    choices=[("queued", "Queued"), ("running", "Running"), ("done", "Done"), ("failed", "Failed")],
                    db_index=True,
                    default="queued",
                    max_length=10,
                    verbose_name="state",
                ),
            ),
            ("done", models.PositiveIntegerField(default=0, verbose_name="done")),
            ("total", models.PositiveIntegerField(default=0, verbose_name="total")),
            ("log", models.TextField(blank=True)),
            ("tries", models.PositiveIntegerField(default=0)),
            ("lease_until", models.DateTimeField(default=django.utils.timezone.now)),
            ("created", models.DateTimeField(auto_now_add=True, verbose_name="created")),
            (
                "started_by",
                models.ForeignKey(
                    editable=False,
                    null=True,
                    on_delete=django.db.models.deletion.SET_NULL,
                    related_name="+",
                    to=settings.AUTH_USER_MODEL,
                    verbose_name="started by",
                ),
            ),
        ],
        options={
            "verbose_name": "job",
            "verbose_name_plural": "jobs",
            "ordering": ["-pk"],
            "indexes": [models.Index(fields=["kind", "created"], name="job_by_kind_and_time")],
        },
    ),
]


class Migration(migrations.Migration):
    dependencies = [
        ("capture", "0003_hand_tables_to_foundation"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [migrations.SeparateDatabaseAndState(state_operations=MODELS)]
