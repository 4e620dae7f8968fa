import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("capture", "0001_initial"),
        ("enrollment", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Attempt",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ("created", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                (
                    "kind",
                    models.CharField(
                        choices=[("verification", "Verification"), ("identification", "Identification")], max_length=14
                    ),
                ),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("match", "Match"),
                            ("no_match", "No match"),
                            ("review", "Needs review"),
                            ("unusable", "Unusable"),
                        ],
                        max_length=8,
                    ),
                ),
                ("distance", models.FloatField(null=True)),
                (
                    "chance",
                    models.FloatField(
                        help_text="That a stranger would fit this well, in all the comparisons made.", null=True
                    ),
                ),
                ("reasons", models.JSONField(default=list)),
                ("hint", models.CharField(blank=True, max_length=200)),
                (
                    "fits",
                    models.BooleanField(
                        help_text="Whether the eye matches the claim, even if it was turned away.", null=True
                    ),
                ),
                ("version", models.CharField(max_length=40, verbose_name="model version")),
                (
                    "capture",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="attempt",
                        to="capture.capture",
                    ),
                ),
                (
                    "operator",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "other_capture",
                    models.OneToOneField(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="capture.capture"
                    ),
                ),
                (
                    "person",
                    models.ForeignKey(
                        db_index=False,
                        help_text="Who was claimed, or who was identified.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="enrollment.person",
                    ),
                ),
                (
                    "reference",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        to="enrollment.reference",
                        verbose_name="nearest reference",
                    ),
                ),
                (
                    "sensor",
                    models.ForeignKey(
                        db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, to="capture.sensor"
                    ),
                ),
            ],
            options={
                "ordering": ["-created"],
                "permissions": [("use_workbench", "Can use the workbench")],
            },
        ),
        migrations.CreateModel(
            name="Candidacy",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("distance", models.FloatField()),
                (
                    "attempt",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="candidates", to="recognition.attempt"
                    ),
                ),
                ("person", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="enrollment.person")),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Label",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("side", models.CharField(blank=True, choices=[("left", "Left"), ("right", "Right")], max_length=5)),
                (
                    "smoothing",
                    models.CharField(
                        choices=[
                            ("gaussian", "gaussian"),
                            ("median", "median"),
                            ("mean", "mean"),
                            ("bilateral", "bilateral"),
                        ],
                        default="gaussian",
                        max_length=20,
                    ),
                ),
                (
                    "highlighting",
                    models.CharField(
                        choices=[("equalize", "equalize"), ("clahe", "clahe"), ("sharpen", "sharpen")],
                        default="equalize",
                        max_length=20,
                    ),
                ),
                ("means", models.JSONField()),
                ("shares_below", models.JSONField()),
                ("ranges", models.JSONField()),
                ("captures", models.PositiveIntegerField(verbose_name="fitted on captures")),
                ("created", models.DateTimeField(auto_now_add=True)),
                (
                    "author",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("person", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="enrollment.person")),
                (
                    "previous",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="next",
                        to="recognition.label",
                    ),
                ),
            ],
            options={
                "ordering": ["-pk"],
            },
        ),
        migrations.CreateModel(
            name="ManualCheck",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("confirmed", models.BooleanField(verbose_name="identity confirmed")),
                ("method", models.CharField(max_length=200, verbose_name="how it was checked")),
                ("created", models.DateTimeField(auto_now_add=True)),
                (
                    "attempt",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="manual_check",
                        to="recognition.attempt",
                    ),
                ),
                (
                    "operator",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("person", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="enrollment.person")),
            ],
        ),
        migrations.CreateModel(
            name="Truth",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("side", models.CharField(blank=True, choices=[("left", "Left"), ("right", "Right")], max_length=5)),
                ("genuine", models.BooleanField()),
                ("teaches", models.BooleanField(default=False)),
                (
                    "attempt",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="truth", to="recognition.attempt"
                    ),
                ),
                ("person", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="enrollment.person")),
            ],
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(fields=["operator", "created"], name="recognition_operato_698480_idx"),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(fields=["person", "created"], name="recognition_person__db9955_idx"),
        ),
    ]
