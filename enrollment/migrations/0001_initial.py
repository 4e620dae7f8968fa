import uuid

import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("capture", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="GalleryChange",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("reference_id", models.BigIntegerField(null=True)),
                ("token", models.UUIDField(default=uuid.uuid4)),
                ("created", models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name="MatchPolicy",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "fmr",
                    models.FloatField(
                        default=1e-06,
                        help_text="How often a stranger may pass a verification. At most 0.0001.",
                        validators=[
                            django.core.validators.MinValueValidator(1e-12),
                            django.core.validators.MaxValueValidator(0.0001),
                        ],
                        verbose_name="false match rate",
                    ),
                ),
                (
                    "fpir",
                    models.FloatField(
                        default=0.001,
                        help_text="How often a search may name a stranger. At most 0.01.",
                        validators=[
                            django.core.validators.MinValueValidator(1e-12),
                            django.core.validators.MaxValueValidator(0.01),
                        ],
                        verbose_name="false identification rate",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "match policy",
            },
        ),
        migrations.CreateModel(
            name="Person",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                (
                    "external_id",
                    models.CharField(
                        help_text="As in your own records.", max_length=100, unique=True, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200, verbose_name="name")),
                ("suspended", models.BooleanField(default=False, help_text="A suspended person never matches.")),
                (
                    "valid_until",
                    models.DateField(
                        blank=True, help_text="The last day on which they match.", null=True, verbose_name="end date"
                    ),
                ),
                ("created", models.DateTimeField(db_index=True, default=django.utils.timezone.now, editable=False)),
                ("last_contact", models.DateField(default=django.utils.timezone.localdate, editable=False)),
                ("search_text", models.TextField(editable=False)),
            ],
            options={
                "verbose_name_plural": "people",
                "ordering": ["-created"],
                "permissions": [("export_person", "Can export a person's references")],
            },
        ),
        migrations.CreateModel(
            name="Calibration",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("version", models.CharField(max_length=40, verbose_name="model version")),
                ("anchor", models.FloatField()),
                ("decade", models.FloatField()),
                ("pairs", models.PositiveBigIntegerField(verbose_name="impostor pairs")),
                ("in_force", models.BooleanField(default=False)),
                ("created", models.DateTimeField(auto_now_add=True)),
                (
                    "approved_by",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "sensor",
                    models.ForeignKey(
                        blank=True, null=True, on_delete=django.db.models.deletion.CASCADE, to="capture.sensor"
                    ),
                ),
            ],
            options={
                "ordering": ["-pk"],
            },
        ),
        migrations.CreateModel(
            name="Invitation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("expires", models.DateTimeField()),
                ("opened", models.BooleanField(default=False)),
                ("uploads", models.PositiveIntegerField(default=0)),
                (
                    "created_by",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("person", models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, to="enrollment.person")),
            ],
        ),
        migrations.CreateModel(
            name="ImportResult",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("file", models.TextField()),
                ("outcome", models.CharField(max_length=40)),
                ("message", models.TextField(blank=True)),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="results", to="capture.job"
                    ),
                ),
                (
                    "person",
                    models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, to="enrollment.person"),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Consent",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("basis", models.CharField(max_length=300, verbose_name="how it was given")),
                ("notice_version", models.CharField(max_length=20)),
                ("notice", models.TextField()),
                ("created", models.DateTimeField(auto_now_add=True)),
                (
                    "recorded_by",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "person",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="consents", to="enrollment.person"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Reference",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("side", models.CharField(blank=True, choices=[("left", "Left"), ("right", "Right")], max_length=5)),
                (
                    "confirmed",
                    models.BooleanField(
                        default=True, help_text="One sent through a link matches no one until confirmed."
                    ),
                ),
                (
                    "learned",
                    models.BooleanField(default=False, help_text="Added by an expert's verdict, not at enrollment."),
                ),
                (
                    "override_reason",
                    models.CharField(blank=True, max_length=300, verbose_name="enrolled despite its quality because"),
                ),
                ("created", models.DateTimeField(default=django.utils.timezone.now)),
                ("capture", models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, to="capture.capture")),
                (
                    "created_by",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "person",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="references", to="enrollment.person"
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
                "permissions": [("override_quality", "Can enroll an eye that fails the quality rules")],
            },
        ),
        migrations.CreateModel(
            name="ReferenceTemplate",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("version", models.CharField(max_length=40)),
                ("sealed", models.BinaryField(null=True)),
                (
                    "reference",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="templates",
                        to="enrollment.reference",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="reference",
            index=models.Index(
                models.F("person"), condition=models.Q(("confirmed", False)), name="awaiting_confirmation"
            ),
        ),
        migrations.AddIndex(
            model_name="referencetemplate",
            index=models.Index(models.F("version"), condition=models.Q(("sealed", None)), name="failed_templates"),
        ),
        migrations.AddConstraint(
            model_name="referencetemplate",
            constraint=models.UniqueConstraint(
                models.F("reference"), models.F("version"), name="one_template_a_version"
            ),
        ),
    ]
