import uuid

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("capture", "0001_initial"),
        ("enrollment", "0001_initial"),
        ("recognition", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Case",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ("created", models.DateTimeField(auto_now_add=True)),
                (
                    "reason",
                    models.CharField(
                        choices=[
                            ("review", "Too close to call"),
                            ("reported", "Reported as wrong"),
                            ("duplicate", "Suspected duplicate"),
                            ("failures", "Repeated failures"),
                            ("sample", "Random sample"),
                        ],
                        max_length=10,
                    ),
                ),
                ("sampled", models.BooleanField(default=False)),
                ("is_open", models.BooleanField(default=True, verbose_name="open")),
                ("note", models.TextField(blank=True)),
                (
                    "applicant",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="enrollment.person"
                    ),
                ),
                (
                    "attempt",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="case",
                        to="recognition.attempt",
                    ),
                ),
                (
                    "person",
                    models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, to="enrollment.person"),
                ),
                (
                    "refused",
                    models.OneToOneField(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="capture.capture"
                    ),
                ),
            ],
            options={
                "ordering": ["created"],
            },
        ),
        migrations.CreateModel(
            name="Suggestion",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("concept", models.TextField()),
                ("points", models.JSONField()),
                ("corrected", models.PositiveIntegerField()),
                (
                    "revision",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="capture.qualityrevision"),
                ),
            ],
            options={
                "ordering": ["-corrected", "pk"],
            },
        ),
        migrations.CreateModel(
            name="Verdict",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "finding",
                    models.CharField(
                        choices=[
                            ("same_person", "Same person"),
                            ("different_person", "Different person"),
                            ("unusable", "Unusable"),
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "cause",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("quality", "Quality"),
                            ("localization", "Localization"),
                            ("matching", "Matching"),
                            ("wrong_claim", "Wrong claim"),
                        ],
                        max_length=20,
                    ),
                ),
                ("circles", models.JSONField(null=True)),
                ("effect", models.CharField(blank=True, max_length=300)),
                ("created", models.DateTimeField(auto_now_add=True)),
                ("reversed_at", models.DateTimeField(null=True)),
                (
                    "case",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="verdicts", to="feedback.case"
                    ),
                ),
                (
                    "expert",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "reference",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, to="enrollment.reference"
                    ),
                ),
                (
                    "reversed_by",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(fields=["is_open", "created"], name="feedback_ca_is_open_c7aeff_idx"),
        ),
        migrations.AddConstraint(
            model_name="verdict",
            constraint=models.UniqueConstraint(
                models.F("case"), condition=models.Q(("reversed_at", None)), name="one_verdict_stands"
            ),
        ),
    ]
