"""What every process needs: logging, and the supervision of children. It imports only `config`."""
