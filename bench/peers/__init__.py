"""What fastexec is measured against."""
