package debuginfo

import (
	"cmp"
	"debug/elf"
	"slices"
)

// addSymbols keeps the symbols of the code, by which the console names its addresses.
func (b *builder) addSymbols(file *elf.File) error {
	symbols, err := file.Symbols()
	if err != nil {
		return err
	}
	t := b.table
	slices.SortStableFunc(symbols, func(x, y elf.Symbol) int { return cmp.Compare(x.Value, y.Value) })
	for _, symbol := range symbols {
		inCode := symbol.Value >= kernelImage && uint32(symbol.Value)-t.CodeStart < uint32(len(t.Code))
		if inCode && elf.ST_TYPE(symbol.Info) == elf.STT_FUNC {
			t.SymbolName = append(t.SymbolName, symbol.Name)
			t.SymbolStart = append(t.SymbolStart, uint32(symbol.Value))
		}
	}
	return nil
}
