from tgir.errors import Error
