import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("capture", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AlterModelOptions(
            name="auditentry",
            options={"ordering": ["-pk"], "verbose_name": "audit entry", "verbose_name_plural": "audit entries"},
        ),
        migrations.AlterModelOptions(
            name="capture",
            options={"ordering": ["-created"], "verbose_name": "capture", "verbose_name_plural": "captures"},
        ),
        migrations.AlterModelOptions(
            name="job",
            options={"ordering": ["-pk"], "verbose_name": "job", "verbose_name_plural": "jobs"},
        ),
        migrations.AlterModelOptions(
            name="modelversion",
            options={
                "ordering": ["-created"],
                "verbose_name": "model version",
                "verbose_name_plural": "model versions",
            },
        ),
        migrations.AlterModelOptions(
            name="qualityrevision",
            options={
                "ordering": ["-pk"],
                "verbose_name": "quality revision",
                "verbose_name_plural": "quality revisions",
            },
        ),
        migrations.AlterModelOptions(
            name="sensor",
            options={"ordering": ["name"], "verbose_name": "sensor", "verbose_name_plural": "sensors"},
        ),
        migrations.AlterField(
            model_name="auditentry",
            name="action",
            field=models.CharField(max_length=100, verbose_name="action"),
        ),
        migrations.AlterField(
            model_name="auditentry",
            name="actor",
            field=models.CharField(max_length=150, verbose_name="actor"),
        ),
        migrations.AlterField(
            model_name="auditentry",
            name="created",
            field=models.DateTimeField(auto_now_add=True, verbose_name="created"),
        ),
        migrations.AlterField(
            model_name="auditentry",
            name="request_id",
            field=models.CharField(blank=True, max_length=32, verbose_name="request id"),
        ),
        migrations.AlterField(
            model_name="auditentry",
            name="subject",
            field=models.CharField(blank=True, db_index=True, max_length=100, verbose_name="subject"),
        ),
        migrations.AlterField(
            model_name="capture",
            name="created",
            field=models.DateTimeField(db_index=True, default=django.utils.timezone.now, verbose_name="created"),
        ),
        migrations.AlterField(
            model_name="capture",
            name="purpose",
            field=models.CharField(
                choices=[("verification", "Verification"), ("enrollment", "Enrollment")],
                max_length=12,
                verbose_name="purpose",
            ),
        ),
        migrations.AlterField(
            model_name="capture",
            name="quality",
            field=models.FloatField(verbose_name="quality"),
        ),
        migrations.AlterField(
            model_name="capture",
            name="sensor",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                to="capture.sensor",
                verbose_name="sensor",
            ),
        ),
        migrations.AlterField(
            model_name="capture",
            name="side",
            field=models.CharField(
                blank=True, choices=[("left", "Left"), ("right", "Right")], max_length=5, verbose_name="side"
            ),
        ),
        migrations.AlterField(
            model_name="capture",
            name="usable",
            field=models.BooleanField(verbose_name="usable"),
        ),
        migrations.AlterField(
            model_name="job",
            name="created",
            field=models.DateTimeField(auto_now_add=True, verbose_name="created"),
        ),
        migrations.AlterField(
            model_name="job",
            name="done",
            field=models.PositiveIntegerField(default=0, verbose_name="done"),
        ),
        migrations.AlterField(
            model_name="job",
            name="kind",
            field=models.CharField(max_length=60, verbose_name="kind"),
        ),
        migrations.AlterField(
            model_name="job",
            name="started_by",
            field=models.ForeignKey(
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
                verbose_name="started by",
            ),
        ),
        migrations.AlterField(
            model_name="job",
            name="state",
            field=models.CharField(
                choices=[("queued", "Queued"), ("running", "Running"), ("done", "Done"), ("failed", "Failed")],
                db_index=True,
                default="queued",
                max_length=10,
                verbose_name="state",
            ),
        ),
        migrations.AlterField(
            model_name="job",
            name="total",
            field=models.PositiveIntegerField(default=0, verbose_name="total"),
        ),
        migrations.AlterField(
            model_name="qualityrevision",
            name="author",
            field=models.ForeignKey(
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
                verbose_name="author",
            ),
        ),
        migrations.AlterField(
            model_name="qualityrevision",
            name="created",
            field=models.DateTimeField(auto_now_add=True, verbose_name="created"),
        ),
        migrations.AlterField(
            model_name="qualityrevision",
            name="knowledge",
            field=models.JSONField(verbose_name="knowledge"),
        ),
        migrations.AlterField(
            model_name="qualityrevision",
            name="note",
            field=models.CharField(max_length=200, verbose_name="note"),
        ),
        migrations.AlterField(
            model_name="sensor",
            name="description",
            field=models.CharField(blank=True, max_length=200, verbose_name="description"),
        ),
        migrations.AlterField(
            model_name="sensor",
            name="detector",
            field=models.CharField(
                choices=[("unet", "unet"), ("yolo", "yolo"), ("faster-rcnn", "faster-rcnn")],
                default="unet",
                max_length=20,
                verbose_name="detector",
            ),
        ),
        migrations.AlterField(
            model_name="sensor",
            name="localizer",
            field=models.CharField(
                choices=[("unet", "unet"), ("compensated", "compensated"), ("daugman", "daugman"), ("hough", "hough")],
                default="unet",
                max_length=20,
                verbose_name="localizer",
            ),
        ),
        migrations.AlterField(
            model_name="sensor",
            name="name",
            field=models.CharField(max_length=60, unique=True, verbose_name="name"),
        ),
    ]
