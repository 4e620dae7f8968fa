from django.db import migrations


class Migration(migrations.Migration):
    """Apart from the one before, since PostgreSQL won't alter a table whose rows the same transaction changed."""

    dependencies = [("irisweb", "0005_several_roles_for_a_key")]

    operations = [migrations.RemoveField("apikey", "role")]
